// As much of libcuda.so.1 as ffmpeg's h264_nvenc and h264_cuvid use. It has one device, whose
// memory is the host's.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

enum { kMaxContextDepth = 16 };

static atomic_bool is_initialized;
static _Thread_local CUcontext context_stack[kMaxContextDepth];
static _Thread_local int context_depth;

static CUresult check_device(CUdevice device) {
  if (!is_initialized) return kNotInitialized;
  return device == 0 ? CUDA_SUCCESS : kInvalidDevice;
}

static CUresult check_context(void) {
  if (!is_initialized) return kNotInitialized;
  return context_depth > 0 ? CUDA_SUCCESS : kInvalidContext;
}

static CUresult describe(CUresult error, const char** text) {
  if (text == NULL) return kInvalidValue;
  *text = error == CUDA_SUCCESS ? "no error" : "an error of the video double";
  return CUDA_SUCCESS;
}

static char* host_address(CUdeviceptr address) {
  return (char*)(uintptr_t)address;  // NOLINT(performance-no-int-to-ptr)
}

// NOLINTBEGIN(readability-identifier-naming): the driver's names.

EXPORT CUresult cuInit(unsigned flags) {
  COUNT_CALL();
  if (flags != 0) return kInvalidValue;
  is_initialized = true;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuGetErrorName(CUresult error, const char** text) {
  COUNT_CALL();
  return describe(error, text);
}

EXPORT CUresult cuGetErrorString(CUresult error, const char** text) {
  COUNT_CALL();
  return describe(error, text);
}

EXPORT CUresult cuDeviceGetCount(int* count) {
  COUNT_CALL();
  if (!is_initialized) return kNotInitialized;
  if (count == NULL) return kInvalidValue;
  *count = 1;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  COUNT_CALL();
  if (device == NULL) return kInvalidValue;
  *device = ordinal;
  return check_device(ordinal);
}

EXPORT CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  COUNT_CALL();
  if (name == NULL || size <= 0) return kInvalidValue;
  snprintf(name, size, "Video double");
  return check_device(device);
}

EXPORT CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  COUNT_CALL();
  if (major == NULL || minor == NULL) return kInvalidValue;
  *major = 8;
  *minor = 6;
  return check_device(device);
}

EXPORT CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  COUNT_CALL();
  if (value == NULL) return kInvalidValue;
  if (attribute != CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) return kNotSupported;
  *value = 512;
  return check_device(device);
}

EXPORT CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  COUNT_CALL();
  (void)flags;
  if (check_device(device) != CUDA_SUCCESS) return check_device(device);
  if (context == NULL) return kInvalidValue;
  if (context_depth == kMaxContextDepth) return kOutOfMemory;
  // Only its address matters.
  *context = malloc(1);
  if (*context == NULL) return kOutOfMemory;
  context_stack[context_depth++] = *context;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxDestroy_v2(CUcontext context) {
  COUNT_CALL();
  if (!is_initialized) return kNotInitialized;
  if (context == NULL) return kInvalidValue;
  if (context_depth > 0 && context_stack[context_depth - 1] == context) --context_depth;
  free(context);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context) {
  COUNT_CALL();
  if (!is_initialized) return kNotInitialized;
  if (context == NULL) return kInvalidValue;
  if (context_depth == kMaxContextDepth) return kOutOfMemory;
  context_stack[context_depth++] = context;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  COUNT_CALL();
  if (check_context() != CUDA_SUCCESS) return check_context();
  --context_depth;
  if (context != NULL) *context = context_stack[context_depth];
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  COUNT_CALL();
  if (check_context() != CUDA_SUCCESS) return check_context();
  if (address == NULL || bytes == 0) return kInvalidValue;
  *address = (uintptr_t)calloc(1, bytes);
  return *address == 0 ? kOutOfMemory : CUDA_SUCCESS;
}

EXPORT CUresult cuMemFree_v2(CUdeviceptr address) {
  COUNT_CALL();
  if (check_context() != CUDA_SUCCESS) return check_context();
  free(host_address(address));
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  COUNT_CALL();
  if (check_context() != CUDA_SUCCESS) return check_context();
  if (stream != NULL) return kInvalidHandle;
  if (copy == NULL) return kInvalidValue;
  // ffmpeg copies an empty third plane of NV12 to a null address.
  if (copy->WidthInBytes == 0 || copy->Height == 0) return CUDA_SUCCESS;
  const char* from =
      copy->srcMemoryType == CU_MEMORYTYPE_HOST ? copy->srcHost : host_address(copy->srcDevice);
  char* to =
      copy->dstMemoryType == CU_MEMORYTYPE_HOST ? copy->dstHost : host_address(copy->dstDevice);
  if (from == NULL || to == NULL) return kInvalidValue;
  for (size_t row = 0; row < copy->Height; ++row) {
    memcpy(to + (copy->dstY + row) * copy->dstPitch + copy->dstXInBytes,
           from + (copy->srcY + row) * copy->srcPitch + copy->srcXInBytes, copy->WidthInBytes);
  }
  return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamSynchronize(CUstream stream) {
  COUNT_CALL();
  return stream == NULL ? check_context() : kInvalidHandle;
}

NOT_SUPPORTED(cuArray3DCreate_v2)
NOT_SUPPORTED(cuArrayDestroy)
NOT_SUPPORTED(cuCtxGetDevice)
NOT_SUPPORTED(cuCtxSetLimit)
NOT_SUPPORTED(cuDevicePrimaryCtxGetState)
NOT_SUPPORTED(cuDevicePrimaryCtxRelease)
NOT_SUPPORTED(cuDevicePrimaryCtxReset)
NOT_SUPPORTED(cuDevicePrimaryCtxRetain)
NOT_SUPPORTED(cuDevicePrimaryCtxSetFlags)
NOT_SUPPORTED(cuEventCreate)
NOT_SUPPORTED(cuEventDestroy_v2)
NOT_SUPPORTED(cuEventQuery)
NOT_SUPPORTED(cuEventRecord)
NOT_SUPPORTED(cuEventSynchronize)
NOT_SUPPORTED(cuGLGetDevices_v2)
NOT_SUPPORTED(cuGraphicsGLRegisterImage)
NOT_SUPPORTED(cuGraphicsMapResources)
NOT_SUPPORTED(cuGraphicsResourceGetMappedPointer_v2)
NOT_SUPPORTED(cuGraphicsSubResourceGetMappedArray)
NOT_SUPPORTED(cuGraphicsUnmapResources)
NOT_SUPPORTED(cuGraphicsUnregisterResource)
NOT_SUPPORTED(cuLaunchKernel)
NOT_SUPPORTED(cuLinkAddData)
NOT_SUPPORTED(cuLinkComplete)
NOT_SUPPORTED(cuLinkCreate)
NOT_SUPPORTED(cuLinkDestroy)
NOT_SUPPORTED(cuMemAllocManaged)
NOT_SUPPORTED(cuMemAllocPitch_v2)
NOT_SUPPORTED(cuMemcpy)
NOT_SUPPORTED(cuMemcpy2D_v2)
NOT_SUPPORTED(cuMemcpyAsync)
NOT_SUPPORTED(cuMemcpyDtoDAsync_v2)
NOT_SUPPORTED(cuMemcpyDtoD_v2)
NOT_SUPPORTED(cuMemcpyDtoHAsync_v2)
NOT_SUPPORTED(cuMemcpyDtoH_v2)
NOT_SUPPORTED(cuMemcpyHtoDAsync_v2)
NOT_SUPPORTED(cuMemcpyHtoD_v2)
NOT_SUPPORTED(cuMemsetD8Async)
NOT_SUPPORTED(cuModuleGetFunction)
NOT_SUPPORTED(cuModuleGetGlobal)
NOT_SUPPORTED(cuModuleLoadData)
NOT_SUPPORTED(cuModuleUnload)
NOT_SUPPORTED(cuStreamAddCallback)
NOT_SUPPORTED(cuStreamCreate)
NOT_SUPPORTED(cuStreamDestroy_v2)
NOT_SUPPORTED(cuStreamQuery)
NOT_SUPPORTED(cuTexObjectCreate)
NOT_SUPPORTED(cuTexObjectDestroy)

// NOLINTEND(readability-identifier-naming)
