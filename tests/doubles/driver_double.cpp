// As much of libcuda as `gpuprof selftest` uses, with a GPU that has one queue. It reports its work
// through the CUPTI double. DRIVER_DOUBLE_FAULT makes that report wrong: "lose", "slow" or "shift".

#include <cuda.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "cupti_double.h"

namespace {

using Work = std::function<void(uint32_t correlation, uint64_t node)>;

uint32_t last_correlation = 0;
uint64_t gpu_free_at = 0;
bool is_capturing = false;
std::vector<Work> captured;

bool has_fault(const std::string& name) {
  const char* fault = std::getenv("DRIVER_DOUBLE_FAULT");
  return fault != nullptr && name == fault;
}

uint32_t record_call(const char* name) {
  CUpti_ActivityAPI call{CUPTI_ACTIVITY_KIND_DRIVER,
                         cupti_double::find_call(CUPTI_CB_DOMAIN_DRIVER_API, name),
                         cupti_double::now(),
                         cupti_double::now(),
                         0,
                         cupti_double::thread_id(),
                         ++last_correlation,
                         0};
  cupti_double::emit(call);
  return last_correlation;
}

template <class Activity>
void run_on_gpu(Activity record, CUpti_ActivityKind kind, uint32_t correlation, uint64_t duration) {
  record.kind = kind;
  record.correlationId = correlation;
  record.start = std::max(gpu_free_at, cupti_double::now());
  record.end = gpu_free_at = record.start + duration;
  if (has_fault("slow")) record.end = record.start + duration / 2;
  if (has_fault("shift")) {
    record.start -= 50'000'000;
    record.end -= 50'000'000;
  }
  if (!has_fault("lose") || correlation % 50 != 0) cupti_double::emit(record);
}

CUresult copy(const char* call, void* to, const void* from, size_t bytes,
              CUpti_ActivityMemcpyKind kind) {
  std::memcpy(to, from, bytes);
  CopyActivity record{};
  record.copyKind = kind;
  record.bytes = bytes;
  run_on_gpu(record, CUPTI_ACTIVITY_KIND_MEMCPY, record_call(call), 5000);
  return CUDA_SUCCESS;
}

void* allocate(size_t bytes) {
  static auto* const kBlocks = new std::vector<std::vector<uint64_t>>;
  return kBlocks->emplace_back(bytes / sizeof(uint64_t) + 1).data();
}

}  // namespace

#undef cuEventElapsedTime

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
extern "C" {

CUresult cuInit(unsigned) {
  cupti_double::inject();
  CUpti_ActivityDevice5 device{};
  device.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  device.name = "Test double";
  device.isCudaVisible = 1;
  cupti_double::emit(device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::strncpy(name, "Test double", size);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream*, unsigned) { return CUDA_SUCCESS; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec*, CUgraph, unsigned long long) {
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = std::bit_cast<CUmodule>(image);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = std::bit_cast<CUfunction>(name);
  return std::strstr(std::bit_cast<const char*>(module), name) != nullptr ? CUDA_SUCCESS
                                                                          : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = std::bit_cast<CUdeviceptr>(allocate(bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  *address = allocate(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return copy(__func__, std::bit_cast<void*>(to), from, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return copy(__func__, to, std::bit_cast<void*>(from), bytes, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
}

CUresult cuMemsetD8Async(CUdeviceptr, unsigned char, size_t bytes, CUstream) {
  CUpti_ActivityMemset4 record{};
  record.bytes = bytes;
  run_on_gpu(record, CUPTI_ACTIVITY_KIND_MEMSET, record_call(__func__), 2000);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream, void** arguments, void**) {
  const Work work = [=, argument = *static_cast<uint64_t*>(arguments[0])](uint32_t correlation,
                                                                          uint64_t node) {
    KernelActivity record{};
    record.name = std::bit_cast<const char*>(function);
    record.gridX = static_cast<int32_t>(blocks);
    record.blockX = static_cast<int32_t>(threads);
    record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
    record.graphNodeId = node;
    const bool adds = std::strcmp(record.name, "selftest_add") == 0;
    for (unsigned i = 0; adds && i < blocks * threads; ++i) ++std::bit_cast<uint32_t*>(argument)[i];
    run_on_gpu(record, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, correlation, adds ? 3000 : argument);
  };
  const uint32_t correlation = record_call(__func__);
  is_capturing ? captured.push_back(work) : work(correlation, 0);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) {
  is_capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream, CUgraph*) {
  is_capturing = false;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec, CUstream) {
  const uint32_t correlation = record_call(__func__);
  for (size_t node = 0; node < captured.size(); ++node) captured[node](correlation, node + 1);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = static_cast<CUevent>(allocate(sizeof(uint64_t)));
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
  *std::bit_cast<uint64_t*>(event) = gpu_free_at;
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds =
      static_cast<float>(*std::bit_cast<uint64_t*>(end) - *std::bit_cast<uint64_t*>(start)) / 1e6F;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream) {
  while (cupti_double::now() < gpu_free_at) std::this_thread::yield();
  return CUDA_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
