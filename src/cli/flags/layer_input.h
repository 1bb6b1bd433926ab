#pragma once

#include <optional>
#include <string>

#include "cli/flags/options.h"
#include "model/tensorrt.h"

namespace gpuprof::cli {

/// --layer-info, and the file that it names.
class LayerInput {
 public:
  void declare(Options& options);

  /// Null without the flag. It lives as long as this object.
  const EngineInfo* engine() const { return engine_ ? &*engine_ : nullptr; }

  /// Makes tensorrt_layers the default report, and fails if the file would go unused.
  void choose_reports(Words& names) const;

 private:
  std::optional<EngineInfo> engine_;
};

/// `stats --layer-profile` reads no trace, so it has flags of its own.
bool names_layer_profile(const Words& words);
void declare_layer_profile(Options& options, std::string& path);
int layer_profile_stats(Options& options, const Words& words);

}  // namespace gpuprof::cli
