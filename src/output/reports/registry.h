#pragma once

#include "output/reports/report.h"

/// To add a report: write its function in reports/, declare it here, and list it in registry.cpp.
namespace gpuprof::output::reports {

using Function = Table(const Analysis& analysis, const ReportOptions& options);

Function cpu_bottom_up;
Function cpu_flat;
Function cpu_top_down;
Function cublas_sum;
Function cuda_api_gpu_sum;
Function cuda_api_sum;
Function cuda_api_trace;
Function cuda_api_backtraces;
Function cuda_gpu_kern_gb_sum;
Function cuda_gpu_kern_sum;
Function cuda_gpu_mem_size_sum;
Function cuda_gpu_mem_time_sum;
Function cuda_gpu_sum;
Function cuda_gpu_trace;
Function cuda_kern_exec_sum;
Function cuda_kern_exec_trace;
Function cudnn_sum;
Function gpu_memory;
Function gpu_metrics;
Function gpu_util;
Function kernel_percentiles;
Function mpi_event_sum;
Function mpi_msg_size_sum;
Function nccl_sum;
Function nvtx_gpu_proj_sum;
Function nvtx_gpu_proj_trace;
Function nvtx_kern_sum;
Function nvtx_pushpop_sum;
Function nvtx_pushpop_trace;
Function nvtx_startend_sum;
Function nvtx_sum;
Function openmp_sum;
Function osrt_sum;
Function regions;
Function summary;
Function tensorrt_layers;
Function thread_states;
Function transfers;
Function um_sum;
Function um_total_sum;

}  // namespace gpuprof::output::reports
