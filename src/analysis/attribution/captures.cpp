#include "analysis/attribution/captures.h"

#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

/// A process and one of its nodes.
using NodeKey = std::array<uint64_t, 2>;

}  // namespace

Captures::Captures(const Trace& trace, const Launches& launches, const Attribution& attribution) {
  const auto& captured = trace.captured_ranges;
  if (captured.empty()) return;
  const auto key_of = [&](uint32_t row) {
    return NodeKey{index_of(trace.process_id(captured[row].thread)), captured[row].node};
  };
  rows_ = ids_by(captured.size(),
                 [&](uint32_t row) { return std::pair(key_of(row), captured[row].depth); });
  DenseMap<NodeKey, std::span<const uint32_t>> of_nodes;
  for (const uint32_t& row : rows_) {
    std::span<const uint32_t>& path =
        of_nodes.get(key_of(row), [&] { return std::span<const uint32_t>(&row, 0); });
    if (path.size() < 2 * CapturedRange::kMostForNode) path = {path.data(), path.size() + 1};
  }
  DenseMap<NodeKey, uint64_t> originals;
  trace.for_each<GraphNode>(kGraphNode, [&](const GraphNode& node) {
    if (node.original != 0)
      originals[{index_of(trace.process_id(node.thread)), node.node}] = node.original;
  });

  StringPool names;
  DenseMap<StringId, StringId> folded_names;
  const auto folded = [&](StringId name) {
    return folded_names.get(name, [&] { return names.intern(fold_name(trace.strings[name])); });
  };
  CallId last_launch = kNone<CallId>;
  std::vector<StringId> launch_names;
  paths_.resize(trace.ops.size());
  for (const OpId id : trace.ops.ids()) {
    NodeKey key{index_of(trace.process_id(trace.ops[id])), graph_node_of(trace, trace.ops[id])};
    if (key[1] == 0) continue;
    // Instantiating, cloning and embedding a graph each copy its nodes.
    constexpr int kMostCopies = 32;
    for (int copies = 0; copies < kMostCopies && originals.find(key) != nullptr; ++copies)
      key[1] = *originals.find(key);
    const std::span<const uint32_t>* path = of_nodes.find(key);
    if (path == nullptr) continue;
    if (std::exchange(last_launch, launches[id]) != launches[id]) {
      std::vector<RangeId> ranges;
      attribution.append_ranges(launches[id], ranges);
      launch_names =
          mapped(ranges, [&](RangeId range) { return folded(trace.ranges[range].name); });
    }
    const auto repeated = std::find_if(path->rbegin(), path->rend(), [&](uint32_t row) {
      return holds(launch_names, folded(captured[row].name));
    });
    paths_[id] = path->last(repeated - path->rbegin());
  }
}

}  // namespace gpuprof::analysis
