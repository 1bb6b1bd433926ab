#include "analysis/kernels/kernel_traits.h"
#include "analysis/pytorch/modules.h"
#include "analysis/pytorch/range_names.h"
#include "analysis/steps/steps.h"
#include "output/data/data_tables.h"

namespace gpuprof::output {
namespace {

template <class Id>
int64_t key_or_null(Id id) {
  return id == kNone<Id> ? ColumnTable::kNull : index_of(id);
}

/// What the rows of gpu_work are made from.
struct WorkFacts {
  explicit WorkFacts(const Analysis& analysis) {
    const Trace& trace = analysis.trace();
    parallel_for(3, [&](size_t part) {
      if (part == 0) find_steps(analysis);
      if (part == 1) order = ops_by_start(trace), classify(trace), analysis.regions();
      if (part == 2) find_operators(analysis), analysis.modules();
    });
  }

  void find_steps(const Analysis& analysis) {
    const Trace& trace = analysis.trace();
    DenseIndex<ProcessId> processes;
    for (const Stream& stream : trace.streams) processes.insert(stream.process);
    auto found = analysis::find_steps_of(analysis, processes.keys());
    steps.resize(trace.processes.size());
    for (size_t i = 0; i < found.size(); ++i) steps[processes[i]] = std::move(found[i]);
  }

  void classify(const Trace& trace) {
    constexpr int64_t kNotSeen = -1;
    classes.assign(trace.strings.size(), kNotSeen);
    for (const Kernel& kernel : trace.kernels) {
      if (classes[kernel.name] != kNotSeen) continue;
      const std::string_view name =
          trace.communicates(kernel.name)
              ? "communication"
              : analysis::infer_kernel_traits(trace.strings[kernel.name]).kind.value_or("other");
      classes[kernel.name] = index_of(class_names.intern(name));
    }
  }

  void find_operators(const Analysis& analysis) {
    const Trace& trace = analysis.trace();
    const analysis::PytorchRoles& roles = analysis.pytorch_roles();
    const analysis::RangeIndex& index = analysis.range_index();
    const Launches& launches = analysis.launches();
    operators.assign(trace.ops.size(), kNone<StringId>);
    for (const OpId id : IdRange<OpId>(roles.any() ? trace.ops.size() : 0)) {
      if (launches[id] == kNone<CallId>) continue;
      const Call& call = trace.calls[launches[id]];
      const RangeId range = roles.called_operator(index, index.innermost(call.thread, call.time));
      if (range != kNone<RangeId>) operators[id] = trace.ranges[range].name;
    }
  }

  std::vector<OpId> order;
  IdVector<ProcessId, std::optional<analysis::Steps>> steps;
  /// For each kernel's name.
  IdVector<StringId, int64_t> classes;
  StringPool class_names;
  /// The name of the operator's range.
  IdVector<OpId, StringId> operators;
};

}  // namespace

ColumnTable gpu_work_table(const Analysis& analysis) {
  using enum ColumnTable::Type;
  constexpr int64_t kNull = ColumnTable::kNull;
  static constexpr auto kKindNames = std::to_array({"kernel", "copy", "memset", "graph"});
  const Trace& trace = analysis.trace();
  const auto owner = std::make_shared<const WorkFacts>(analysis);
  const WorkFacts& facts = *owner;
  const analysis::RegionTree& tree = analysis.regions();
  const analysis::Modules& modules = analysis.modules();
  ColumnTable table{.columns = {}, .row_count = facts.order.size(), .owners = {owner}};
  const auto op = [&](size_t row) __attribute__((always_inline)) {
    return trace.ops[facts.order[row]];
  };
  const auto string = [&trace](int64_t id) {
    return std::string(trace.strings[id_at<StringId>(id)]);
  };

  table.add(
      "kind", kText, [op](size_t row) { return op(row).kind; },
      [](int64_t kind) { return kKindNames.at(kind); });
  table.add(
      "name", kText, [op](size_t row) { return op(row).name; }, string);
  table.add("start", kInteger, [op](size_t row) { return op(row).time.start.count(); });
  table.add("duration", kInteger, [op](size_t row) { return op(row).time.duration().count(); });
  table.add(
      "region", kText,
      [&](size_t row) {
        const analysis::RegionId region = tree.op_regions[facts.order[row]];
        return region == analysis::kRootRegion ? kNull : index_of(region);
      },
      [&tree](int64_t id) { return tree.path(id_at<analysis::RegionId>(id)); });
  table.add("step", kInteger, [&, op](size_t row) {
    const std::optional<analysis::Steps>& steps = facts.steps[trace.process_id(op(row))];
    const std::optional<size_t> step = steps ? steps->step_at(op(row).time.start) : std::nullopt;
    return step ? static_cast<int64_t>(*step) : kNull;
  });
  table.add("rank", kInteger, [&trace, op, ranks = ranks_of_processes(trace)](size_t row) {
    return ranks[trace.process_id(op(row))];
  });
  table.add(
      "module", kText,
      [&](size_t row) {
        return modules.empty() ? kNull : key_or_null(modules.of_ops[facts.order[row]]);
      },
      [&modules](int64_t id) { return modules.path(id_at<analysis::ModuleId>(id)); });
  table.add(
      "operator", kText,
      [&facts](size_t row) { return key_or_null(facts.operators[facts.order[row]]); },
      [string](int64_t id) { return std::string(analysis::operator_name(string(id))); });
  table.add(
      "class", kText,
      [&facts, op](size_t row) {
        return op(row).kind == OpKind::kKernel ? facts.classes[op(row).name] : kNull;
      },
      [&facts](int64_t id) { return std::string(facts.class_names[id_at<StringId>(id)]); });
  table.add("bytes", kInteger, [&trace, op](size_t row) {
    return op(row).is_transfer() ? trace.transfer(op(row)).bytes : kNull;
  });
  table.add("device", kInteger,
            [&trace, op](size_t row) { return trace.gpus[trace.gpu_of(op(row))].number; });
  table.add("stream", kInteger,
            [&trace, op](size_t row) { return trace.streams[op(row).stream].number; });
  return table;
}

}  // namespace gpuprof::output
