// From 13.2 the real CUPTI needs these before it will name a call or walk a buffer. It takes the
// driver double for the driver, so they lead to the real one.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>

namespace {

template <class... Arguments>
CUresult call_real_driver(const char* name, Arguments... arguments) {
  const char* path = std::getenv("REAL_CUPTI_DRIVER");
  void* real = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : nullptr;
  if (real == nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  return reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(real, name))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuGetExportTable(const void** table, const CUuuid* id) {
  return call_real_driver(__func__, table, id);
}

CUresult cuDeviceGet(CUdevice* device, int number) {
  return call_real_driver(__func__, device, number);
}

CUresult cuDeviceGetCount(int* count) { return call_real_driver(__func__, count); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call_real_driver(__func__, value, attribute, device);
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  return call_real_driver(__func__, id, size, device);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
