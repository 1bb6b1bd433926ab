#include "machine/selftest/driver.h"

#include <dlfcn.h>

#include <array>

#include "base/error.h"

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

}  // namespace gpuprof::machine::selftest
