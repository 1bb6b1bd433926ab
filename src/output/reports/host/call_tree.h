#pragma once

// What the trees of native and of Python calls share.

#include "analysis/cpu/cpu_profile.h"
#include "output/reports/report.h"

namespace gpuprof::output {

struct ShownCall {
  analysis::CallNodeId id;
  uint32_t indent;
  bool is_branch;

  /// What people see before the name.
  std::string lead() const {
    return std::string(2 * size_t{indent}, ' ') + (is_branch ? "+ " : "  ");
  }
};

struct ShownCalls {
  std::vector<ShownCall> rows;
  /// Says what was left out. Empty, or it starts with a space.
  std::string note;
};

/// Stacks can be a hundred calls deep, so only siblings are indented. An only child stands right
/// below its parent.
ShownCalls shown_calls(const analysis::CallTree& tree, int64_t samples, const RegionView& view);

}  // namespace gpuprof::output
