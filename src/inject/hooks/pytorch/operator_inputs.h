#pragma once

#include <string>

#include "inject/hooks/pytorch/torch_api.h"

namespace gpuprof::pytorch {

/// Sets `out` to the JSON members "Input Dims", "Input type" and "Concrete Inputs", as
/// torch.profiler writes them, but without floating-point values.
void describe_inputs(std::span<const Value> inputs, std::string& out);

}  // namespace gpuprof::pytorch
