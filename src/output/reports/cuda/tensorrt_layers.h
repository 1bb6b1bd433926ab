#pragma once

#include <vector>

#include "model/tensorrt.h"
#include "output/tables/table.h"

namespace gpuprof::output::reports {

inline constexpr std::string_view kLayerReport = "tensorrt_layers";

/// The same report from trtexec's own times. `engine` may be null, and must outlive the table.
Table tensorrt_layers_of_profile(const std::vector<LayerTime>& times, const EngineInfo* engine);

}  // namespace gpuprof::output::reports
