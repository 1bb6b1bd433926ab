#include "output/reports/host/call_tree.h"

#include "analysis/core/statistics.h"

namespace gpuprof::output {

ShownCalls shown_calls(const analysis::CallTree& tree, int64_t samples, const RegionView& view) {
  using analysis::CallNodeId;
  int64_t small_nodes = 0;
  std::vector<ShownCall> rows;
  IdVector<CallNodeId, std::optional<uint32_t>> indents(tree.size());
  IdVector<CallNodeId, uint32_t> shown_children(tree.size());
  const auto is_large = [&](const analysis::CallNode& node) {
    return analysis::percent(node.total, samples) >= view.min_percent;
  };
  for (const analysis::CallNode& node : tree) {
    if (node.parent != kNone<CallNodeId> && is_large(node)) ++shown_children[node.parent];
  }
  for (const CallNodeId id : tree.ids()) {
    const analysis::CallNode& node = tree[id];
    const bool is_root = node.parent == kNone<CallNodeId>;
    if ((!is_root && !indents[node.parent]) || (view.depth > 0 && node.depth >= view.depth))
      continue;
    if (!is_large(node)) {
      ++small_nodes;
      continue;
    }
    const bool is_branch = is_root || shown_children[node.parent] > 1;
    const uint32_t indent = is_root ? 0 : indents[node.parent].value_or(0) + (is_branch ? 1 : 0);
    indents[id] = indent;
    rows.push_back({id, indent, is_branch});
  }
  return {std::move(rows),
          small_nodes == 0
              ? ""
              : fmt::format(" Not shown: {} under {}% (--min-percent 0).",
                            counted(small_nodes, "branch", "branches"), view.min_percent)};
}

}  // namespace gpuprof::output
