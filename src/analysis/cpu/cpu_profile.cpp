#include "analysis/cpu/cpu_profile.h"

namespace gpuprof::analysis {
namespace {

class ProfileBuilder {
 public:
  explicit ProfileBuilder(const Trace& trace) : trace_(trace) {}

  CpuProfile build(std::span<const CpuSample> samples) && {
    DenseMap<StackId, int64_t> counts;
    for (const CpuSample& sample : samples) ++counts[sample.stack];
    for (size_t i = 0; i < counts.size(); ++i) add_path(counts.key(i), counts.value(i));
    profile_.samples = std::ssize(samples);
    return std::move(profile_);
  }

 private:
  void add_path(StackId stack, int64_t samples) {
    std::vector<FunctionId> path;
    for (; stack != kNone<StackId>; stack = trace_.stacks.caller(stack)) {
      Frame frame = trace_.stacks[trace_.stacks.innermost(stack)];
      if (frame.function == StringId{} && (frame.flags & kArtificial) == 0)
        frame.flags |= kUnresolved;
      const bool is_unresolved = (frame.flags & kUnresolved) != 0;
      // A return address of zero is where an unwinder lost its way, not a caller.
      if (is_unresolved && !path.empty() && trace_.strings[frame.function] == "0x0") continue;
      const FunctionId function = function_of(frame);
      if (!is_unresolved || path.empty() || path.back() != function) path.push_back(function);
    }
    if (path.empty()) path.push_back(function_of({.flags = kArtificial}));
    if (path.size() == 1 || (profile_.functions[path.back()].flags & kArtificial) != 0)
      profile_.incomplete_samples += samples;
    profile_.paths.push_back({std::move(path), samples});
  }

  FunctionId function_of(Frame frame) {
    if ((frame.flags & kUnresolved) != 0) frame.function = {};
    return functions_.get(frame, [&] { return profile_.functions.add(describe(frame)); });
  }

  CpuFunction describe(const Frame& frame) const {
    CpuFunction function{std::string(trace_.strings[frame.function]), trace_.strings[frame.module],
                         frame.flags};
    if ((frame.flags & kArtificial) != 0) {
      function.module = {};
      if (function.name.empty()) function.name = "[No stack]";
    } else if (function.name.empty()) {
      const std::string module(function.module.empty() ? "Unknown" : function.module_name());
      function.name = module.starts_with('[') ? module : '[' + module + ']';
    }
    return function;
  }

  const Trace& trace_;
  CpuProfile profile_;
  DenseMap<Frame, FunctionId> functions_;
};

/// Breaks ties, so that the order does not depend on that of the samples.
auto spelling(const CpuProfile& profile, FunctionId id) {
  const CpuFunction& function = profile.functions[id];
  return std::tie(function.name, function.module, function.flags, function.line);
}

CallTree merge_paths(const CpuProfile& profile, CallDirection direction) {
  CallTree tree;
  DenseMap<std::array<uint32_t, 2>, CallNodeId> nodes;
  for (const CpuProfile::Path& path : profile.paths) {
    CallNodeId node = kNone<CallNodeId>;
    const auto length = static_cast<uint32_t>(path.functions.size());
    for (uint32_t depth = 0; depth < length; ++depth) {
      const FunctionId function =
          path.functions[direction == CallDirection::kBottomUp ? depth : length - 1 - depth];
      node = nodes.get({index_of(node), index_of(function)}, [&] {
        return tree.add({function, node, depth});
      });
      tree[node].total += path.samples;
    }
    tree[node].self += path.samples;
  }
  return tree;
}

}  // namespace

CpuProfile profile_cpu(const Trace& trace, std::span<const CpuSample> samples) {
  return ProfileBuilder(trace).build(samples);
}

std::vector<FunctionSamples> flat_profile(const CpuProfile& profile) {
  std::vector<FunctionSamples> flat(profile.functions.size());
  IdVector<FunctionId, const CpuProfile::Path*> counted_in(flat.size());
  for (const CpuProfile::Path& path : profile.paths) {
    flat[index_of(path.functions.front())].self += path.samples;
    for (const FunctionId function : path.functions) {
      flat[index_of(function)].function = function;
      if (std::exchange(counted_in[function], &path) != &path)
        flat[index_of(function)].total += path.samples;
    }
  }
  std::erase_if(flat, [&](const FunctionSamples& each) {
    return each.self == 0 && (profile.functions[each.function].flags & kArtificial) != 0;
  });
  sort_by(flat, [&](const FunctionSamples& each) {
    return std::tuple(-each.self, -each.total, spelling(profile, each.function));
  });
  return flat;
}

CallTree build_call_tree(const CpuProfile& profile, CallDirection direction) {
  const CallTree merged = merge_paths(profile, direction);
  // Siblings lie together, smallest first, so that the largest comes off a stack first.
  std::vector<CallNodeId> order = mapped(merged.ids(), std::identity());
  sort_largest_first(order, [&](CallNodeId id) {
    return std::tuple(merged[id].parent, -merged[id].total, spelling(profile, merged[id].function));
  });

  CallTree tree;
  std::vector<std::pair<CallNodeId, CallNodeId>> pending;
  const auto push_children = [&](CallNodeId old_id, CallNodeId new_id) {
    auto child = std::ranges::partition_point(
        order, [&](CallNodeId id) { return merged[id].parent > old_id; });
    for (; child != order.end() && merged[*child].parent == old_id; ++child)
      pending.emplace_back(*child, new_id);
  };
  push_children(kNone<CallNodeId>, kNone<CallNodeId>);
  while (!pending.empty()) {
    const auto [id, parent] = pending.back();
    pending.pop_back();
    CallNode node = merged[id];
    node.parent = parent;
    push_children(id, tree.add(node));
  }
  return tree;
}

}  // namespace gpuprof::analysis
