#include "analysis/pytorch/modules.h"

#include "analysis/pytorch/payload.h"
#include "analysis/pytorch/range_names.h"
#include "analysis/selection/selection.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

struct ModuleCall {
  Interval time;
  ThreadId thread;
  StringId name;
  StringId payload = {};
  bool is_backward = false;
  /// Set where autograd's links, and not the name, say whose it is.
  ModuleId module = kNone<ModuleId>;
};

class ModuleFinder {
 public:
  explicit ModuleFinder(const Analysis& analysis) : analysis_(analysis) {}

  Modules find() && {
    gather_calls();
    if (calls_.empty()) return {};
    arrange();
    const size_t named = calls_.size();
    if (std::ranges::none_of(calls_, &ModuleCall::is_backward)) {
      tie_by_flows();
      if (calls_.size() == named) tie_by_sequence_numbers();
    }
    if (calls_.size() > named) arrange();
    add_host_time();
    add_gpu_time();
    return std::move(found_);
  }

 private:
  void gather_calls() {
    for (const Range& range : trace_.ranges) {
      const PytorchRole role = roles_.of(range);
      if (role == PytorchRole::kCompiling) compiling_[range.thread].push_back(range.time);
      // The graph that torch.compile makes of a module is no part of the model.
      if ((role == PytorchRole::kModule || role == PytorchRole::kModuleBackward) &&
          !trace_.strings[range.name].ends_with(".GraphModule"))
        calls_.push_back(
            {range.time, range.thread, range.name, range.json, role != PytorchRole::kModule});
    }
    if (!calls_.empty()) return;
    for (const PythonCall& call : Events<PythonCall, kPythonCall>(trace_.table(kPythonCall))) {
      if (roles_.of(call.name, {}) == PytorchRole::kModule)
        calls_.push_back({call.time, call.thread, call.name});
    }
  }

  Module describe(const ModuleCall& call, ModuleId parent) const {
    Module module{parent,
                  parent == kNone<ModuleId> ? 0 : found_.tree[parent].depth + 1,
                  trace_.strings[call.name],
                  {}};
    if (module.name.starts_with(kTracedModulePrefix)) {
      module.name.remove_prefix(kTracedModulePrefix.size());
      module.type = module.name.substr(0, module.name.rfind('_'));
    }
    const Json payload = parse_payload(trace_.strings[call.payload]);
    if (const auto type = payload.find("class"); type != payload.end() && type->is_string())
      module.type = type->get<std::string>();
    return module;
  }

  /// A module that is called with no parent, or again for backward, joins its first calls.
  ModuleId module_of(const ModuleCall& call, const ModuleWork* outer) {
    constexpr uint32_t kDeepest = 200;
    if (call.module != kNone<ModuleId>) return call.module;
    const ModuleId* known = by_name_.find(call.name);
    const bool is_in_forward = outer != nullptr && !outer->is_backward && !call.is_backward;
    if (known != nullptr && !is_in_forward) return *known;
    const ModuleId parent = is_in_forward ? outer->module : kNone<ModuleId>;
    if (parent != kNone<ModuleId> && found_.tree[parent].depth == kDeepest) return parent;
    return children_.get({index_of(parent), index_of(call.name)}, [&] {
      const ModuleId added = found_.tree.add(describe(call, parent));
      by_name_.get(call.name, [added] { return added; });
      return added;
    });
  }

  void arrange() {
    for (Module& module : found_.tree) module.calls = 0;
    sort_with(calls_, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
    IdVector<ThreadId, Flattener<ModuleWork>> threads(trace_.threads.size());
    for (const ModuleCall& call : calls_) {
      const ModuleWork* outer = threads[call.thread].advance(call.time.start);
      const ModuleWork work{module_of(call, outer),
                            call.is_backward || (outer != nullptr && outer->is_backward)};
      if (!work.is_backward) ++found_.tree[work.module].calls;
      threads[call.thread].add(call.time, work);
    }
    found_.timelines.clear();
    for (Flattener<ModuleWork>& thread : threads) found_.timelines.add(std::move(thread).finish());
  }

  /// The engine's range around a node also holds the sums of its gradients.
  void tie(RangeId node, ModuleId module) {
    if (module == kNone<ModuleId>) return;
    const auto name_of = [this](RangeId id) {
      return operator_name(trace_.strings[trace_.ranges[id].name]);
    };
    if (const RangeId outer = index_.parent(node);
        outer != kNone<RangeId> && name_of(outer) == name_of(node))
      node = outer;
    const Range& range = trace_.ranges[node];
    calls_.push_back({range.time, range.thread, {}, {}, true, module});
  }

  void tie_by_flows() {
    for (const Flow& flow : Events<Flow, kFlow>(trace_.table(kFlow))) {
      // An operator may start in the same microsecond as its node.
      for (RangeId id = index_.open_at(flow.end_thread, flow.time.end).first;
           id != kNone<RangeId> && trace_.ranges[id].time.start == flow.time.end;
           id = index_.parent(id)) {
        if (roles_.of(trace_.ranges[id]) != PytorchRole::kBackwardNode) continue;
        tie(id, found_.at(flow.thread, flow.time.start).module);
        break;
      }
    }
  }

  /// Operators share a number until one of them makes a node, so the last is the node's.
  void tie_by_sequence_numbers() {
    if (!roles_.has(PytorchRole::kBackwardNode)) return;
    DenseMap<std::array<int64_t, 2>, ModuleId> makers;
    const auto start_of = [this](RangeId id) { return trace_.ranges[id].time.start; };
    for (const RangeId id : ids_by<RangeId>(trace_.ranges.size(), start_of)) {
      const Range& range = trace_.ranges[id];
      const std::optional<int64_t> number = sequence_number(trace_.strings[range.name]);
      if (!number) continue;
      const std::array<int64_t, 2> key = {index_of(trace_.process_id(range.thread)), *number};
      if (roles_.of(range) == PytorchRole::kBackwardNode) {
        if (const ModuleId* maker = makers.find(key)) tie(id, *maker);
      } else if (!is_in_backward(id)) {
        makers[key] = found_.at(range.thread, range.time.start).module;
      }
    }
  }

  /// Autograd's threads count from zero by themselves.
  bool is_in_backward(RangeId id) const {
    while (id != kNone<RangeId> && roles_.of(trace_.ranges[id]) != PytorchRole::kBackwardNode)
      id = index_.parent(id);
    return id != kNone<RangeId>;
  }

  void add_host_time() {
    for (const ThreadId thread : trace_.threads.ids()) {
      const IntervalSet compiling = union_of(std::move(compiling_[thread]));
      std::erase_if(found_.timelines[thread], [&](const auto& stretch) {
        return overlap(compiling, stretch.time) > stretch.time.duration() / 2;
      });
      for (const auto& [time, work] : found_.timelines[thread])
        found_.tree[work.module].host.add(counted_time(trace_, thread, time), work.is_backward);
    }
  }

  void add_gpu_time() {
    for (const OpId id : trace_.ops.ids()) {
      const CallId launch = analysis_.launches()[id];
      ModuleWork work;
      if (launch != kNone<CallId>)
        work = found_.at(trace_.calls[launch].thread, trace_.calls[launch].time.start);
      // A graph's node belongs to the module that it was captured in.
      for (const uint32_t row : analysis_.captures().of(id)) {
        const CapturedRange range = trace_.captured_ranges[row];
        if (const ModuleId* module = by_name_.find(range.name))
          work = {*module, work.is_backward ||
                               roles_.of(range.name, range.domain) == PytorchRole::kModuleBackward};
      }
      found_.of_ops.add(work.module);
      if (work.module != kNone<ModuleId>)
        found_.tree[work.module].gpu.add(trace_.ops[id].time.duration(), work.is_backward);
    }
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const RangeIndex& index_ = analysis_.range_index();
  const PytorchRoles& roles_ = analysis_.pytorch_roles();
  std::vector<ModuleCall> calls_;
  IdVector<ThreadId, IntervalSet> compiling_ =
      IdVector<ThreadId, IntervalSet>(trace_.threads.size());
  DenseMap<StringId, ModuleId> by_name_;
  DenseMap<std::array<uint32_t, 2>, ModuleId> children_;
  Modules found_;
};

std::vector<HeavyModule> modules_with(const Modules& modules, IdVector<ModuleId, Nanos> own,
                                      Nanos least) {
  std::vector<HeavyModule> heavy;
  IdVector<ModuleId, char> holds_listed(own.size());
  for (size_t i = own.size(); i-- > 0;) {
    const auto id = id_at<ModuleId>(i);
    const bool is_listed = own[id] >= least;
    if (is_listed)
      heavy.push_back(
          {id, own[id], (holds_listed[id] != 0 ? "the rest of " : "") + modules.title(id)});
    const ModuleId parent = modules.tree[id].parent;
    if (parent == kNone<ModuleId>) continue;
    if (is_listed || holds_listed[id] != 0) holds_listed[parent] = 1;
    if (!is_listed) add_to(own[parent], own[id]);
  }
  sort_largest_first(heavy, [](const HeavyModule& each) { return each.time; });
  return heavy;
}

}  // namespace

ModuleWork Modules::at(ThreadId thread, Nanos time) const {
  if (empty()) return {};
  const std::span found = during(timelines[thread], {time, time});
  return found.empty() ? ModuleWork{} : found.front().value;
}

std::string Modules::path(ModuleId id) const {
  std::string text(tree[id].name);
  for (; tree[id].parent != kNone<ModuleId> && !contains(tree[id].name, "."); id = tree[id].parent)
    text.insert(0, fmt::format("{} > ", tree[tree[id].parent].name));
  return text;
}

std::string Modules::title(ModuleId id) const {
  const Module& module = tree[id];
  return printable(module.parent == kNone<ModuleId> || contains(module.name, ".")
                       ? std::string(module.name)
                       : fmt::format("{} > {}", tree[module.parent].name, module.name));
}

Modules find_modules(const Analysis& analysis) {
  if (!analysis.pytorch_roles().has(PytorchRole::kModule)) return {};
  return ModuleFinder(analysis).find();
}

std::vector<HeavyModule> heaviest_modules(const Modules& modules,
                                          const IdVector<ModuleId, Nanos>& own, Nanos whole) {
  constexpr size_t kMostListed = 3;
  for (Nanos least = whole / 10 + Nanos(1);; add_to(least, least / 4 + Nanos(1))) {
    std::vector<HeavyModule> heavy = modules_with(modules, own, least);
    if (heavy.size() <= kMostListed) return heavy;
  }
}

}  // namespace gpuprof::analysis
