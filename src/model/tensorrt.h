#pragma once

// What trtexec writes about an engine.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text/units.h"

namespace gpuprof {

/// All but the name is empty if the file does not say.
struct LayerInfo {
  std::string name;
  std::string type = {};
  /// The data types of the first input and the first output.
  std::string precision = {};
  std::string output_precision = {};
  std::string tactic = {};
  std::vector<std::string> onnx_nodes = {};
};

/// From --exportLayerInfo.
class EngineInfo {
 public:
  /// A name is all that a trace has, so the first layer with one stands for any others.
  void add(LayerInfo layer) {
    if (positions_.emplace(layer.name, layers_.size()).second) layers_.push_back(std::move(layer));
  }

  /// In the order that they run.
  const std::vector<LayerInfo>& layers() const { return layers_; }

  const LayerInfo* find(std::string_view name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &layers_[found->second];
  }

 private:
  std::vector<LayerInfo> layers_;
  std::map<std::string, size_t, std::less<>> positions_;
};

/// From --exportProfile, or from a trace.
struct LayerTime {
  std::string name;
  std::optional<int64_t> runs = std::nullopt;
  std::optional<Nanos> total = std::nullopt;
  /// Nanoseconds for one run.
  std::optional<double> mean = std::nullopt;
  std::optional<double> median = std::nullopt;
};

}  // namespace gpuprof
