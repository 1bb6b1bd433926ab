#pragma once

#include <string_view>

namespace gpuprof::collector {

/// Sets CUPTI up from within cuInit, where no other CUDA call may be made. If anything fails, the
/// user is told why and the target runs on.
void start_cuda_tracing();

void name_cuda_stream(const void* stream, std::string_view name);

}  // namespace gpuprof::collector
