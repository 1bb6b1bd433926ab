#pragma once

namespace gpuprof::hooks {

/// A function that calls `real` within a range of that name, or `real` itself if none can be had.
void* wrap_cudnn_function(const char* name, void* real);

}  // namespace gpuprof::hooks
