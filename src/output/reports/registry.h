#pragma once

#include <vector>

#include "analysis/ranks/job.h"
#include "analysis/replay/critical_path.h"
#include "output/reports/report.h"

/// To add a report: write its function in reports/, declare it here, and list it in registry.cpp.
namespace gpuprof::output::reports {

StreamingReport cuda_api_gpu_sum, cuda_gpu_kern_gb_sum, cuda_gpu_kern_sum, cuda_gpu_mem_size_sum,
    cuda_gpu_mem_time_sum, cuda_gpu_sum, kind_sum, nvtx_pushpop_sum, nvtx_startend_sum, nvtx_sum;

ReportFunction collectives, cpu_bottom_up, cpu_flat, cpu_top_down, critical_path, cublas_sum,
    cuda_api_backtraces, cuda_api_trace, cuda_gpu_trace, cuda_kern_exec_sum, cuda_kern_exec_trace,
    cudnn_sum, gpu_memory, gpu_metrics, gpu_util, kernel_percentiles, kind_trace, mpi_event_sum,
    mpi_msg_size_sum, nccl_sum, nvtx_gpu_proj_sum, nvtx_gpu_proj_trace, nvtx_kern_sum,
    nvtx_pushpop_trace, openmp_sum, regions, summary, tensorrt_layers, thread_states, transfers,
    um_sum, um_total_sum;

ReportFunction gpu_ctxsw_sum;

StreamingReport nvvideo_api_sum, vulkan_api_sum;
ReportFunction frame_trace, frames, label_sum, vulkan_api_trace;

Table critical_path_table(const Analysis& analysis,
                          std::span<const analysis::replay::PathStretch> stretches);

Table collectives_table(const std::shared_ptr<const analysis::ranks::Job>& job);
/// The tree need not be that of the trace, if the view lists no kernels. Both must outlive the
/// table.
Table regions_table(const Trace& trace, const analysis::RegionTree& tree, const RegionView& view);

ReportFunction cudla_sum, cusolver_sum, cusparse_sum, gpu_energy, nvshmem_sum, openacc_gpu_sum,
    openacc_sum, shmem_sum, ucx_sum;

ReportFunction memory_peak, modules, occupancy, operators, python_bottom_up, python_flat,
    python_gil, python_top_down, range_percentiles, roofline;

inline constexpr std::string_view kLayerReport = "tensorrt_layers";

/// The same report from trtexec's own times. `engine` may be null, and must outlive the table.
Table tensorrt_layers_of_profile(const std::vector<LayerTime>& times, const EngineInfo* engine);

}  // namespace gpuprof::output::reports
