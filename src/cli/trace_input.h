#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "cli/options.h"

namespace gpuprof {

/// The arguments that every reading command shares, and the loading that they ask for.
class TraceInput {
 public:
  void declare(Options& options);

  /// With none given, the newest trace in the current folder.
  const std::vector<std::string>& paths();

  /// Also warns of what the recording lost.
  Trace load(Parts parts);

  const RegionOptions& region_options() const { return region_options_; }

  /// The first trace's path without its extensions.
  std::string stem();

 private:
  std::vector<std::string> paths_;
  RegionOptions region_options_;
};

}  // namespace gpuprof
