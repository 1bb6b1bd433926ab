#include "machine/selftest/driver.h"

#include <dlfcn.h>

#include <array>

#include "inject/cupti/cupti_search.h"

namespace gpuprof::machine::selftest {

void* driver_symbol(const char* name) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  if (kDriver == nullptr)
    fail("selftest needs a GPU, and this machine has no NVIDIA driver (libcuda.so.1)");
  void* symbol = dlsym(kDriver, name);
  if (symbol == nullptr) fail("the NVIDIA driver lacks {}; upgrade it to CUDA 12 or later", name);
  return symbol;
}

void require(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  reinterpret_cast<decltype(&cuGetErrorName)>(driver_symbol("cuGetErrorName"))(result, &name);
  throw DriverError(fmt::format("{} gave {} ({})", call, name != nullptr ? name : "an error",
                                static_cast<int>(result)));
}

std::string find_gpu() {
  std::array<char, 256> name{};
  try {
    GPUPROF_DRIVER(cuInit, 0);
    GPUPROF_DRIVER(cuDeviceGetName, name.data(), name.size() - 1, 0);
  } catch (const DriverError& error) {
    fail("selftest needs a working GPU, but {}", error.what());
  }
  return name.data();
}

namespace {

/// It is installed where CUPTI is. One that is newer than the driver does not start.
std::vector<std::string> runtime_candidates(const std::string& collector_path) {
  int version = 0;
  GPUPROF_DRIVER(cuDriverGetVersion, &version);
  std::vector<std::string> folders = cupti_search::installed_folders(collector_path);
  for (std::string& folder : folders) {
    // CUDA 12's wheels have a folder each.
    if (folder.ends_with("/cuda_cupti/lib"))
      folder.replace(folder.rfind("cuda_cupti"), std::string::npos, "cuda_runtime/lib");
  }
  std::vector<std::string> paths;
  for (int major = version / 1000; major >= kOldestCuptiMajor; --major) {
    paths.push_back(fmt::format("libcudart.so.{}", major));
    for (const std::string& folder : folders)
      paths.push_back(fmt::format("{}/libcudart.so.{}", folder, major));
  }
  return paths;
}

}  // namespace

std::optional<CudaRuntime> CudaRuntime::load(const std::string& collector_path,
                                             std::string& failure) {
  failure = "no libcudart was found for this driver";
  for (const std::string& path : runtime_candidates(collector_path)) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) continue;
    const auto set_device = reinterpret_cast<int (*)(int)>(dlsym(library, "cudaSetDevice"));
    const CudaRuntime runtime{
        reinterpret_cast<decltype(memset_async)>(dlsym(library, "cudaMemsetAsync")),
        reinterpret_cast<decltype(synchronize)>(dlsym(library, "cudaStreamSynchronize"))};
    if (set_device == nullptr || runtime.memset_async == nullptr || runtime.synchronize == nullptr)
      continue;
    // From CUDA 12 this starts the runtime, on the primary context that the workload uses.
    const int result = set_device(0);
    if (result == 0) return runtime;
    failure = fmt::format("{} did not start: cudaSetDevice gave error {}", path, result);
  }
  return std::nullopt;
}

}  // namespace gpuprof::machine::selftest
