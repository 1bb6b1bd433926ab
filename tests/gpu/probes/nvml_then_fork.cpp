// Starts NVML, and then launches 10 ticks in a forked child, as PyTorch's launchers do.
// The driver calls InitializeInjection as soon as it loads the library, so loading shows the call.

#include <dirent.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "support/probe.h"

using namespace probe;

namespace {

int is_injected() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  return path != nullptr && dlopen(path, RTLD_LAZY | RTLD_NOLOAD) != nullptr ? 1 : 0;
}

int count_threads() {
  DIR* folder = opendir("/proc/self/task");
  if (folder == nullptr) return -1;
  int count = 0;
  while (const dirent* entry = readdir(folder)) count += entry->d_name[0] != '.' ? 1 : 0;
  closedir(folder);
  return count;
}

}  // namespace

int main() {
  say("injected_at_start", is_injected());
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (nvml == nullptr) cannot_run("there is no libnvidia-ml.so.1");
  const auto start_nvml = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlInit_v2"));
  if (start_nvml == nullptr || start_nvml() != 0) cannot_run("NVML does not start");
  say("injected_by_nvml", is_injected());
  say("threads_after_nvml", count_threads());

  if (fork() == 0) {
    int devices = 0;
    const cudaError_t result = cudaGetDeviceCount(&devices);
    say("injected_by_cuda", is_injected());
    CHECK(result);
    launch_ticks(10);
    CHECK(cudaDeviceSynchronize());
    return 0;
  }
  int status = 0;
  return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
