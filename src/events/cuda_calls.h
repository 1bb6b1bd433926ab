#pragma once

// What gpuprof knows of CUDA's functions by their names. HIP's go by the same patterns.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace gpuprof {

/// What a call is for, as idle time is explained.
enum class CallPurpose : uint32_t {
  /// Puts work or an event on a stream.
  kEnqueue,
  kSync,
  kAllocation,
  kCopy,
  kOtherCuda,
  /// No CUDA call: a blocking call into the operating system, a call into MPI, or a wait in OpenMP.
  kOs,
};

/// The groups of --cudabacktrace.
enum CallGroup : uint8_t { kKernelCall, kMemoryCall, kSyncCall, kOtherCall, kCallGroupCount };

enum CallTrait : uint16_t {
  /// It only reads or sets host-side state. Frameworks make several such calls for each launch.
  kIsTrivial = 1,
  /// An asynchronous copy can too, if its host memory is pageable.
  kCanWaitForGpu = 2,
  kStartsGpuWork = 4,
  /// The driver's own, through which the runtime launches too.
  kDriverLaunchesKernel = 8,
  kDriverLaunchesGraph = 16,
  kDriverBeginsCapture = 32,
  kDriverEndsCapture = 64,
  kDestroysContext = 128,
  /// A process makes it when it first uses CUDA.
  kInitializesCuda = 256,
  kStartsProfiler = 512,
  kStopsProfiler = 1024,
};

struct CudaCallFacts {
  /// Between spaces, each as NAME, PREFIX* or *PART*.
  std::string_view patterns;
  unsigned traits = 0;
  CallPurpose purpose = CallPurpose::kOtherCuda;
  CallGroup group = kOtherCall;

  constexpr bool has(unsigned any_trait) const { return (traits & any_trait) != 0; }
};

/// The first row that matches holds.
inline constexpr auto kCudaCallFacts = [] {
  using enum CallPurpose;
  return std::to_array<CudaCallFacts>({
      {"cudaGetDevice cudaSetDevice cudaGetDeviceCount cudaGetLastError cudaPeekAtLastError "
       "cudaGetErrorString cudaGetErrorName cudaDeviceGetAttribute cudaPointerGetAttributes "
       "cudaDriverGetVersion cudaRuntimeGetVersion cudaStreamGetPriority "
       "cudaDeviceGetStreamPriorityRange cuCtxGetCurrent cuCtxSetCurrent cuCtxPushCurrent "
       "cuCtxPopCurrent cuCtxGetDevice cuDeviceGet cuDeviceGetCount cuDeviceGetAttribute "
       "cuDeviceGetName cuDeviceGetUuid cuDeviceTotalMem cuDevicePrimaryCtxGetState "
       "cuDriverGetVersion cuFuncGetAttribute cuKernelGetAttribute cuKernelGetName "
       "cuGetProcAddress cuGetExportTable cuPointerGetAttribute cuPointerGetAttributes "
       "cuStreamGetCtx",
       kIsTrivial},
      {"cuModuleGetLoadingMode", kIsTrivial | kInitializesCuda},
      {"cuInit cuCtxCreate*", kInitializesCuda},
      {"cudaDeviceReset cuCtxDestroy cuDevicePrimaryCtxReset", kDestroysContext},
      {"*ProfilerStart*", kStartsProfiler},
      {"*ProfilerStop*", kStopsProfiler},
      {"cuStreamBegin*", kDriverBeginsCapture},
      {"cuStreamEnd*", kDriverEndsCapture},
      {"*Synchronize*", kCanWaitForGpu, kSync, kSyncCall},
      {"cuGraphLaunch", kStartsGpuWork | kDriverLaunchesGraph, kEnqueue, kKernelCall},
      {"*GraphLaunch*", kStartsGpuWork, kEnqueue, kKernelCall},
      // cudaGraphAddMemcpyNode and its like only describe work.
      {"*Graph*"},
      {"cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel",
       kStartsGpuWork | kDriverLaunchesKernel, kEnqueue, kKernelCall},
      {"*LaunchKernel* *LaunchCooperative*", kStartsGpuWork, kEnqueue, kKernelCall},
      {"*Memcpy*", kStartsGpuWork | kCanWaitForGpu, kCopy, kMemoryCall},
      {"*Memset*", kStartsGpuWork, kEnqueue, kMemoryCall},
      {"cudaFree cuMemFree", kCanWaitForGpu, kAllocation, kMemoryCall},
      {"*Malloc* *Free* *Alloc* *MemCreate* *MemRelease* *MemMap* *MemUnmap* *MemSetAccess* "
       "*HostRegister* *HostUnregister*",
       0, kAllocation, kMemoryCall},
      {"*WaitEvent*", 0, kEnqueue, kSyncCall},
      {"*StreamWait*", 0, kOtherCuda, kSyncCall},
      {"*Launch* *EventRecord*", 0, kEnqueue},
      {"cuMem* cudaMem* cudaHost* cuArray*", 0, kOtherCuda, kMemoryCall},
  });
}();

/// True if it begins or ends the capture of a stream into a graph.
constexpr bool is_capture_edge(std::string_view name) {
  return name.find("BeginCapture") != std::string_view::npos ||
         name.find("EndCapture") != std::string_view::npos;
}

/// `name` should lack suffixes such as _v2 and _ptsz, which only patterns that end with * allow.
constexpr CudaCallFacts classify_cuda_call(std::string_view name) {
  for (const CudaCallFacts& facts : kCudaCallFacts) {
    for (std::string_view rest = facts.patterns; !rest.empty();) {
      std::string_view text = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(rest.size(), text.size() + 1));
      const bool is_inside = text.starts_with('*');
      const bool is_open = text.ends_with('*');
      text.remove_prefix(is_inside ? 1 : 0);
      text.remove_suffix(is_open ? 1 : 0);
      if (is_inside ? name.find(text) != std::string_view::npos
          : is_open ? name.starts_with(text)
                    : name == text)
        return facts;
    }
  }
  return {};
}

}  // namespace gpuprof
