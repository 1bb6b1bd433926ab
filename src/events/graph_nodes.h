#pragma once

// When, and on which thread, each node of a CUDA graph was made. GPU work names its node.

#include "events/kind.h"

namespace gpuprof {

struct GraphNode {
  Interval time;
  ThreadId thread{};
  StringId name{};
  uint64_t node = 0;
  /// What it is a copy of, or zero. Instantiating a graph copies each of its nodes.
  uint64_t original = 0;
};

inline constexpr std::array kGraphNodeFields = {
    start_column(),
    end_column(),
    spare("eventClass").required().always(77),
    column(&GraphNode::thread, "globalTid").nullable(),
    column(&GraphNode::name, "nameId"),
    column(&GraphNode::node, "graphNodeId").shown("node"),
    column(&GraphNode::original, "originalGraphNodeId").null_if(0).shown("originalNode"),
};

/// A graph is usually captured long before the part of the run that is recorded.
inline constexpr Kind kGraphNode{
    .name = "graph_nodes",
    .table = "CUDA_GRAPH_NODE_EVENTS",
    .fields = kGraphNodeFields,
    .shape = Shape::kDefinition,
    .window = WindowPolicy::kSinceLaunch,
    .noun = {"graph node"},
    .track = {"cuda_graph_node", "Graph node", "Graph nodes", "call", " graph nodes"},
    .reports = {"cuda_graph_node", "Graph nodes"},
    .view = kDefaultView};

/// A range that was open when a node was made. The range itself may lie before the recording.
struct CapturedRange {
  /// That of the node.
  Interval time;
  ThreadId thread{};
  StringId name{};
  StringId domain{};
  /// Zero for the node's outermost range.
  uint32_t depth = 0;
  uint64_t node = 0;

  /// A node keeps its innermost ranges.
  static constexpr size_t kMostForNode = 64;
};

inline constexpr std::array kCapturedRangeFields = {
    start_column(),
    kNoEnd,
    column(&CapturedRange::thread, "globalTid"),
    column(&CapturedRange::node, "graphNodeId").shown("node"),
    column(&CapturedRange::depth, "depth").shown("depth"),
    column(&CapturedRange::name, "name").stored_as(Storage::kText),
    column(&CapturedRange::domain, "domain").stored_as(Storage::kText).shown("domain"),
};

inline constexpr Kind kCapturedRange{.name = "captured_ranges",
                                     .table = "GPUPROF_CAPTURED_RANGES",
                                     .fields = kCapturedRangeFields,
                                     .shape = Shape::kDefinition,
                                     .window = WindowPolicy::kSinceLaunch,
                                     .view = kDefaultView};

}  // namespace gpuprof
