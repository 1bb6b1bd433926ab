// Launches 10 ticks, turns off kernel records in the CUPTI that gpuprof loaded, and launches 1,000.

#include <cupti_activity.h>
#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "support/probe.h"

using namespace probe;

int main() {
  start_cuda();
  launch_ticks(10);
  CHECK(cudaDeviceSynchronize());
  sleep_for(300 * kMillisecond);

  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* out) {
        if (std::strstr(library->dlpi_name, "/libcupti") == nullptr) return 0;
        *static_cast<const char**>(out) = library->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  if (path == nullptr) return 1;
  auto* disable = reinterpret_cast<decltype(&cuptiActivityDisable)>(
      dlsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), "cuptiActivityDisable"));
  if (disable == nullptr || disable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS)
    return 1;
  launch_ticks(1000);
  CHECK(cudaDeviceSynchronize());
}
