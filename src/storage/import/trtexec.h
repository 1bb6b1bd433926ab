#pragma once

#include <string>
#include <vector>

#include "model/tensorrt.h"

namespace gpuprof::storage {

/// Reads what `trtexec --exportLayerInfo` writes, in detail or as names only.
EngineInfo read_layer_info(const std::string& path);

/// Reads what `trtexec --exportProfile` writes.
std::vector<LayerTime> read_layer_profile(const std::string& path);

}  // namespace gpuprof::storage
