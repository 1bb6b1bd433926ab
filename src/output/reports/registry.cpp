#include "output/reports/registry.h"

#include "analysis/graphics/frames.h"
#include "analysis/sharing/waiting.h"
#include "base/text/text.h"
#include "model/health/health.h"

namespace gpuprof::output {

namespace {

std::vector<Report> list_reports() {
  using namespace reports;
  constexpr unsigned kNames = kNamingArgument | kNvtxNameArgument;
  constexpr Parts kModules = kAttribution | kRangeDetails | kPythonCall;
  std::vector<Report> list = {
      {"summary", "Summary", kEverything, kNoArguments, summary,
       "The command, devices, processes, duration, event counts and diagnostics."},
      {"gpu_util", "GPU utilisation", kHealthParts, kNoArguments, gpu_util,
       "For each GPU and stream: busy and idle time, compute, copies, communication and their "
       "overlap."},
      {"critical_path", "Critical path", analysis::replay::kReplayParts, kNoArguments,
       critical_path,
       "What the run waited for, from its first launch to its last GPU operation. The rows of "
       "regions add up to that time, and so do the others."},
      {"gpu_metrics", "GPU metrics", kMetrics | kAttribution | kOsCalls, kNoArguments, gpu_metrics,
       "Sampled utilisation, clocks, power and activity, overall and for each region."},
      {"gpu_energy", "GPU energy", kMetrics | kAttribution, kNoArguments, gpu_energy,
       "Each GPU's energy and throttled time, for the run and for a step."},
      {"gpu_memory", "GPU memory", kMemory | kAttribution, kNoArguments, gpu_memory,
       "The peak of allocated memory and its region, and what was never freed."},
      {"gpu_ctxsw_sum", "GPU context switches", analysis::kSharingParts, kNoArguments,
       gpu_ctxsw_sum,
       "For each GPU and process: its turns, its time switched out, and how much of that its work "
       "waited."},
      {"transfers", "Transfers", kTransfers, kNoArguments, transfers,
       "Bandwidth by direction, kind of memory and pair of devices."},
      {"kernel_percentiles", "Kernel percentiles", kKernels, kNames, kernel_percentiles,
       "The spread of each kernel's duration, out to the 99.9th percentile."},
      {"occupancy", "Occupancy", kKernelDetails, kNamingArgument, occupancy,
       "Each kernel's theoretical occupancy, what limits it, and the waves that its grid makes."},
      {"roofline", "Roofline", kKernels, kNoArguments, roofline,
       "Arithmetic intensity, FLOP/s and what bounds each kernel, from Nsight Compute's counters."},
      {"regions", "GPU work by region", kAttribution, kNoArguments, regions,
       "The tree of NVTX paths with the GPU work that each launched, from any thread."},
      {"range_percentiles", "Range percentiles", kRanges | kGraphics, kNoArguments,
       range_percentiles, "The spread of each range's duration, out to the 99.9th percentile."},
      {"modules", "PyTorch modules", kModules, kNoArguments, modules,
       "The tree of modules, with host and GPU time. Backward counts for its forward module."},
      {"operators", "PyTorch operators", kLaunches | kRangeDetails | kKernelDetails, kNoArguments,
       operators, "Each operator and shape, with its TFLOP/s and GB/s against the GPU's peaks."},
      {"memory_peak", "Tensors at the peak", kModules | kTensorMemory, kNoArguments, memory_peak,
       "What was alive when PyTorch's allocator had handed out most, by module and operator."},
      {"python_flat", "Python time by line", kPythonStacks, kPythonArguments | kOrderArgument,
       python_flat,
       "Each Python line's share of the threads' time, by itself and with what it called."},
      {"python_top_down", "Python time from the top down", kPythonStacks, kPythonArguments,
       python_top_down, "The tree of Python calls, from the outermost functions."},
      {"python_bottom_up", "Python time from the bottom up", kPythonStacks, kPythonArguments,
       python_bottom_up, "The lines that the time is in, each with the tree of its callers."},
      {"python_gil", "The GIL", kPythonStacks | kRanges, kNoArguments, python_gil,
       "How long each thread waited for Python's global lock, and held it."},
      {"cpu_flat", "CPU samples by function", kCpuSamples, kNoArguments, cpu_flat,
       "Each function's share of the CPU samples, by itself and with what it called."},
      {"cpu_top_down", "CPU samples from the top down", kCpuSamples, kNoArguments, cpu_top_down,
       "The tree of calls, from the outermost functions."},
      {"cpu_bottom_up", "CPU samples from the bottom up", kCpuSamples, kNoArguments, cpu_bottom_up,
       "The functions that samples were taken in, each with the tree of its callers."},
      {"cuda_api_backtraces", "CUDA calls by caller", kBacktraces, kNoArguments,
       cuda_api_backtraces, "The CUDA calls that have a stack, summed by that stack."},
      {"thread_states", "Thread states", kThreadStates, kNoArguments, thread_states,
       "How long each thread ran, was preempted and was blocked."},
      {"tensorrt_layers", "TensorRT layers", kAttribution, kNamingArgument, tensorrt_layers,
       "Each TensorRT layer's GPU time and kernels. --layer-info adds its ONNX nodes, precision "
       "and tactic."},
      {"cuda_gpu_kern_sum", "Kernels", kKernels, kNames, cuda_gpu_kern_sum, "Kernel time by name."},
      {"cuda_gpu_kern_gb_sum", "Kernels by geometry", kKernelDetails, kNames, cuda_gpu_kern_gb_sum,
       "Kernel time by name, grid and block."},
      {"cuda_gpu_mem_time_sum", "Copies and memsets by time", kTransfers, kNoArguments,
       cuda_gpu_mem_time_sum, "Time of copies by direction, and of memsets."},
      {"cuda_gpu_mem_size_sum", "Copies and memsets by size", kTransfers, kNoArguments,
       cuda_gpu_mem_size_sum, "Bytes of copies by direction, and of memsets."},
      {"cuda_gpu_sum", "GPU operations", kGpuOps, kNames, cuda_gpu_sum,
       "Kernels, copies and memsets in one table."},
      {"cuda_api_sum", "CUDA calls", kCalls, kNoArguments, kind_sum,
       "Time in runtime and driver calls, by name.", &kCudaCall},
      {"cuda_api_gpu_sum", "CUDA calls and GPU operations", kCalls | kGpuOps, kNames,
       cuda_api_gpu_sum, "Calls, kernels, copies and memsets in one table."},
      {"cuda_kern_exec_sum", "Kernel launch and execution", kCalls | kKernels, kNames,
       cuda_kern_exec_sum,
       "For each kernel: the launch call (A), the queue (Q), the run (K) and the total (T)."},
      {"cuda_gpu_trace", "Every GPU operation", kGpuOps | kKernelDetails, kNames, cuda_gpu_trace,
       "A row for each kernel, copy and memset."},
      {"cuda_api_trace", "Every CUDA call", kCalls, kNoArguments, cuda_api_trace,
       "A row for each runtime and driver call."},
      {"cuda_kern_exec_trace", "Every kernel launch", kCalls | kKernelDetails, kNames,
       cuda_kern_exec_trace,
       "A row for each kernel, with its launch call and its time in the queue."},
      {"nvtx_sum", "NVTX ranges", kRanges, kNoArguments, nvtx_sum,
       "CPU time of ranges by name. Nested ranges count in full."},
      {"nvtx_pushpop_sum", "NVTX push/pop ranges", kRanges, kNoArguments, nvtx_pushpop_sum,
       "nvtx_sum for push/pop ranges alone."},
      {"nvtx_startend_sum", "NVTX start/end ranges", kRanges, kNoArguments, nvtx_startend_sum,
       "nvtx_sum for start/end ranges alone."},
      {"nvtx_kern_sum", "Kernels by NVTX range", kCalls | kKernels | kRanges, kNamingArgument,
       nvtx_kern_sum, "Kernel time under every range that contains the launch on its own thread."},
      {"nvtx_gpu_proj_sum", "NVTX ranges on the GPU", kLaunches, kNoArguments, nvtx_gpu_proj_sum,
       "Ranges measured from the start of their first GPU operation to the end of their last."},
      {"nvtx_pushpop_trace", "Every push/pop range", kRanges, kNoArguments, nvtx_pushpop_trace,
       "A row for each push/pop range, with its parent and children."},
      {"nvtx_gpu_proj_trace", "Every NVTX range on the GPU", kLaunches, kNoArguments,
       nvtx_gpu_proj_trace, "A row for each range that launched GPU work."},
      {"cublas_sum", "cuBLAS calls", kLaunches | kLibraryCalls, kNoArguments, cublas_sum,
       "Calls into cuBLAS and cuBLASLt by name, with the GPU work that they launched."},
      {"cudnn_sum", "cuDNN calls", kLaunches | kLibraryCalls, kNoArguments, cudnn_sum,
       "Calls into cuDNN by name, with the GPU work that they launched."},
      {"cusparse_sum", "cuSPARSE calls", kLaunches, kNoArguments, cusparse_sum,
       "Calls into cuSPARSE by name, with the GPU work that they launched."},
      {"cusolver_sum", "cuSOLVER calls", kLaunches, kNoArguments, cusolver_sum,
       "Calls into cuSOLVER by name, with the GPU work that they launched."},
      {"cudla_sum", "cuDLA calls", kLaunches, kNoArguments, cudla_sum,
       "Calls into cuDLA by name, with the GPU work that they launched."},
      {"nvshmem_sum", "NVSHMEM calls", kLaunches, kNoArguments, nvshmem_sum,
       "Calls into NVSHMEM by name, with the GPU work that they launched."},
      {"nccl_sum", "NCCL calls", kLaunches | kRangeDetails, kNoArguments, nccl_sum,
       "Calls into NCCL by name and number of ranks, with their bytes and GPU work."},
      {std::string(kCollectivesReport), "Collectives", analysis::ranks::kRankParts, kNoArguments,
       collectives,
       "For each communicator, operation and rank: the bytes, the wait for other ranks, the "
       "transfer and its bus bandwidth."},
      {"mpi_event_sum", "MPI calls", kLibraryCalls, kNoArguments, mpi_event_sum,
       "Time in MPI calls, by name."},
      {"mpi_msg_size_sum", "MPI message sizes", kLibraryCalls, kNoArguments, mpi_msg_size_sum,
       "Bytes of messages, and those that collectives send and receive."},
      {"ucx_sum", "UCX calls",
       kUcxCalls | Parts(kUcxSubmit, Level::kDetail) | Parts(kUcxTransfer, Level::kDetail),
       kNoArguments, ucx_sum,
       "Calls into UCX by name, with their bytes and the transfers that outlasted them."},
      {"shmem_sum", "OpenSHMEM calls", kLaunches, kNoArguments, shmem_sum,
       "Calls into OpenSHMEM by name."},
      {"openacc_sum", "OpenACC", kOpenAccEvents, kNoArguments, openacc_sum,
       "Time in OpenACC's constructs, launches, transfers and waits, by source line. Nested ones "
       "count in full."},
      {"openacc_gpu_sum", "OpenACC constructs and their GPU work", kLaunches | kOpenAccEvents,
       kNoArguments, openacc_gpu_sum,
       "Each construct by source line, with the GPU work that it launched."},
      {"openmp_sum", "OpenMP", kLibraryCalls, kNoArguments, openmp_sum,
       "Time in parallel regions, in each thread's share of them, and in waits."},
      {"frames", "Frames", analysis::kFrameAnalysisParts, kNoArguments, frames,
       "The frame rate, percentiles, the slowest 1%, and each stutter with its cause."},
      {"frame_trace", "Every frame", analysis::kFrameAnalysisParts, kNoArguments, frame_trace,
       "A row for each frame, with what its time went to."},
      {"vulkan_api_sum", "Vulkan calls", kVulkanCall, kNoArguments, vulkan_api_sum,
       "Time in Vulkan's calls, by name."},
      {"vulkan_api_trace", "Every Vulkan call", kVulkanCall, kNoArguments, vulkan_api_trace,
       "A row for each Vulkan call."},
      {"vulkan_marker_sum", "Vulkan labels", kVulkanLabel, kNoArguments, label_sum,
       "The host's time within each debug label.", &kVulkanLabel},
      {"vulkan_gpu_marker_sum", "Vulkan labels on the GPU", kVulkanWork, kNoArguments, label_sum,
       "Each debug label from its start on the GPU to its end.", &kVulkanWork},
      {"opengl_api_sum", "OpenGL calls", kOpenGlCall, kNoArguments, kind_sum,
       "Time in calls of OpenGL, GLX and EGL, by name.", &kOpenGlCall},
      {"opengl_khr_range_sum", "OpenGL debug groups", kOpenGlGroup, kNoArguments, label_sum,
       "The host's time within each group of KHR_debug.", &kOpenGlGroup},
      {"opengl_khr_gpu_range_sum", "OpenGL debug groups on the GPU", kOpenGlGroupWork, kNoArguments,
       label_sum, "Each group of KHR_debug from its start on the GPU to its end.",
       &kOpenGlGroupWork},
      {"nvvideo_api_sum", "Video calls", kVideoCalls, kNoArguments, nvvideo_api_sum,
       "Time in calls of NVENC, NVDEC and nvJPEG, by name."},
      {"um_sum", "Unified memory by address", kTransfers | kMemory, kRowsArgument, um_sum,
       "Migrations and page faults of the ten addresses that moved fastest."},
      {"um_total_sum", "Unified memory", kTransfers | kMemory, kNoArguments, um_total_sum,
       "All migrations and page faults."},
      {"osrt_sum", "OS runtime calls", kOsCalls, kNoArguments, kind_sum,
       "Time in blocking libc calls, by name.", &kOsCall},
  };
  for (const Kind* kind : kKinds) {
    const auto& [stem, title] = kind->reports;
    if (stem.empty()) continue;
    if (!kind->is_instant())
      list.push_back({fmt::format("{}_sum", stem), std::string(title), *kind, kNoArguments,
                      kind_sum, fmt::format("The time of each {}, summed by name.", kind->noun[0]),
                      kind});
    list.push_back({fmt::format("{}_trace", stem), fmt::format("Every {}", kind->noun[0]),
                    Parts(*kind, Level::kDetail) | (kind->has(Role::kStream) ? kGpuOps : Parts()),
                    kNoArguments, kind_trace, fmt::format("A row for each {}.", kind->noun[0]),
                    kind});
  }
  for (Report& report : list) {
    report.is_summary |=
        report.name.ends_with("marker_sum") || report.name.starts_with("opengl_khr") ||
        is_one_of(report.name, {"kernel_percentiles", "range_percentiles", "mpi_event_sum",
                                "mpi_msg_size_sum", "openmp_sum", "openacc_sum"});
  }
  return list;
}

}  // namespace

std::span<const Report> all_reports() {
  static const std::vector<Report> kReports = list_reports();
  return kReports;
}

}  // namespace gpuprof::output
