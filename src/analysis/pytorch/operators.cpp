#include "analysis/pytorch/operators.h"

#include "analysis/pytorch/range_names.h"
#include "analysis/selection/selection.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

enum class SignatureId : uint32_t {};
enum class OperatorCallId : uint32_t {};

/// An operator with its arguments.
struct OperatorSignature {
  std::string_view name;
  std::vector<OperatorInput> inputs;
  OperatorCost cost = {};
};

struct OperatorCall {
  RangeId range;
  SignatureId signature;
  Nanos host_time{};
  Nanos gpu_time{};
  Nanos gpu_start = Nanos::max();
  OpId longest_kernel = kNone<OpId>;
  /// A selection may have left out some of its work.
  bool may_be_cut = false;
};

class OperatorFinder {
 public:
  explicit OperatorFinder(const Analysis& analysis) : analysis_(analysis) {}

  Operators find() && {
    read_signatures();
    cost_signatures();
    find_calls();
    const IdVector<OpId, OperatorCallId> owners = add_gpu_work();
    const auto uses = mapped(calls_, [this](const OperatorCall& call) { return count(call); });
    for (const OperatorCallId owner : owners)
      found_.of_ops.add(owner == kNone<OperatorCallId> ? kNone<OperatorId> : uses[index_of(owner)]);
    return std::move(found_);
  }

 private:
  void read_signatures() {
    // emit_nvtx makes each name unique, with ids that say nothing of the work.
    StringPool texts;
    DenseMap<StringId, StringId> plain_names;
    DenseMap<std::array<StringId, 2>, SignatureId> known;
    for (const RangeId id : trace_.ranges.ids()) {
      const Range& range = trace_.ranges[id];
      if (roles_.of(range) != PytorchRole::kOperator) continue;
      const std::string_view name = trace_.strings[range.name];
      const StringId plain = plain_names.get(range.name, [&] {
        return texts.intern(fold_pytorch_ids(name.substr(0, name.find(", input_op_ids"))));
      });
      of_ranges_[id] = known.get({plain, range.json}, [&] {
        return signatures_.add(
            {operator_name(name), read_operator_inputs(name, trace_.strings[range.json])});
      });
    }
  }

  void cost_signatures() {
    // An output is left empty if convolutions with equal inputs differ in it.
    std::map<std::pair<TensorShape, TensorShape>, TensorShape> outputs;
    for (const OperatorSignature& each : signatures_) {
      const std::optional<ConvolutionShapes> shapes = convolution_behind(each.name, each.inputs);
      if (shapes && outputs.emplace(shapes->inputs, shapes->output).first->second != shapes->output)
        outputs[shapes->inputs].clear();
    }
    for (OperatorSignature& each : signatures_) {
      each.cost = cost_of_operator(
          each.name, each.inputs,
          each.inputs.size() < 2 ? TensorShape()
                                 : value_or(outputs, {each.inputs[0].shape, each.inputs[1].shape}));
    }
  }

  bool has_formula(SignatureId id) const {
    return id != kNone<SignatureId> && signatures_[id].cost.kind != OperatorClass::kOther;
  }

  /// Autocast and tensor subclasses call an operator again, or its 8-bit form, with the inputs that
  /// it really gets. A sparse tensor has the shape of a dense one, and shows by being taken apart.
  void mark_by_inner_calls() {
    for (const RangeId id : trace_.ranges.ids()) {
      if (of_ranges_[id] == kNone<SignatureId>) continue;
      const std::string_view name = signatures_[of_ranges_[id]].name;
      const bool is_of_sparse =
          is_one_of(name, {"aten::_nnz", "aten::_values", "aten::crow_indices"});
      const bool is_narrow = is_one_of(name, {"aten::_scaled_mm", "aten::_int_mm"});
      if (!is_of_sparse && !has_formula(of_ranges_[id])) continue;
      for (RangeId outer = index_.parent(id); outer != kNone<RangeId>;
           outer = index_.parent(outer)) {
        if (!has_formula(of_ranges_[outer])) continue;
        const OperatorSignature& around = signatures_[of_ranges_[outer]];
        if (is_of_sparse) is_sparse_[index_of(outer)] = true;
        if (around.name == name || (is_narrow && around.cost.kind == OperatorClass::kMatmul))
          is_wrapper_[index_of(outer)] = true;
      }
    }
  }

  /// An operator with a formula owns all that lies within it.
  void find_calls() {
    mark_by_inner_calls();
    for (const ThreadId thread : trace_.threads.ids()) {
      for (const RangeId id : index_.ranges_of(thread)) {
        const RangeId parent = index_.parent(id);
        const OperatorCallId outer =
            parent == kNone<RangeId> ? kNone<OperatorCallId> : owners_[parent];
        owners_[id] = outer;
        if (of_ranges_[id] == kNone<SignatureId> || is_wrapper_[index_of(id)] ||
            (outer != kNone<OperatorCallId> && has_formula(calls_[outer].signature)))
          continue;
        const Nanos time = counted_time(trace_, thread, trace_.ranges[id].time);
        if (outer != kNone<OperatorCallId>)
          calls_[outer].host_time -= std::min(time, calls_[outer].host_time);
        owners_[id] = calls_.add({id, of_ranges_[id], time});
      }
    }
  }

  IdVector<OpId, OperatorCallId> add_gpu_work() {
    IdVector<OpId, OperatorCallId> owners(trace_.ops.size(), kNone<OperatorCallId>);
    for (const OpId id : trace_.ops.ids()) {
      if (analysis_.launches()[id] == kNone<CallId>) continue;
      const Call& launch = trace_.calls[analysis_.launches()[id]];
      const RangeId range = index_.innermost(launch.thread, launch.time);
      if (range == kNone<RangeId> || owners_[range] == kNone<OperatorCallId>) continue;
      OperatorCall& call = calls_[owners[id] = owners_[range]];
      const GpuOp op = trace_.ops[id];
      add_to(call.gpu_time, op.time.duration());
      call.gpu_start = std::min(call.gpu_start, op.time.start);
      if (op.kind == OpKind::kKernel &&
          (call.longest_kernel == kNone<OpId> ||
           op.time.duration() > trace_.ops[call.longest_kernel].time.duration()))
        call.longest_kernel = id;
    }
    if (analysis_.options().selects_time) mark_edges(owners);
    return owners;
  }

  void mark_edges(const IdVector<OpId, OperatorCallId>& owners) {
    IdVector<StreamId, Interval> spans(trace_.streams.size(), Interval::nothing());
    for (const GpuOp& op : trace_.ops) spans[op.stream].include(op.time);
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp op = trace_.ops[id];
      if (owners[id] != kNone<OperatorCallId> &&
          (op.time.start == spans[op.stream].start || op.time.end == spans[op.stream].end))
        calls_[owners[id]].may_be_cut = true;
    }
  }

  /// False for sparse tensors, and where no type would let the GPU do that much in the time.
  bool does_all_flops(const OperatorCall& call, const KernelVariant* kernel) const {
    constexpr double kNarrowestOverHalf = 4;
    if (is_sparse_[index_of(call.range)]) return false;
    if (kernel == nullptr || call.may_be_cut || analysis_.options().selects_kernels) return true;
    const double most = kNarrowestOverHalf * peaks_of(kernel->limits, "fp16", {}).flops;
    return !contains(trace_.strings[kernel->name], "cusparse") &&
           (most == 0 || signatures_[call.signature].cost.flops * 1e9 <=
                             most * static_cast<double>(call.gpu_time.count()));
  }

  /// The kernel tells what emit_nvtx leaves out, and whether fp32 ran as TF32.
  DataType type_of(const OperatorCall& call, const KernelVariant* kernel) const {
    const OperatorCost& cost = signatures_[call.signature].cost;
    if (kernel == nullptr || cost.kind == OperatorClass::kOther) return cost.type;
    const DataType type = cost.type.name.empty()
                              ? data_type_named(kernel->traits->data_type.value_or(""))
                              : cost.type;
    if (type.name != "fp32" || !multiplies(cost.kind) || kernel->limits == nullptr ||
        kernel->limits->tf32_tensor_rate == 0)
      return type;
    const double plain_peak = peaks_of(kernel->limits, "fp32", {}).flops;
    const bool is_too_fast = plain_peak > 0 && cost.flops * cost.needed_share / plain_peak * 1e9 >
                                                   static_cast<double>(call.gpu_time.count());
    return kernel->traits->uses_tensor_cores.value_or(is_too_fast) ? data_type_named("tf32") : type;
  }

  OperatorId use_of(SignatureId signature, DataType type, bool has_cost) {
    return by_signature_.get(
        {index_of(signature), index_of(types_.intern(type.name)), has_cost ? 1U : 0U}, [&] {
          OperatorUse use{signatures_[signature].name, signatures_[signature].cost};
          use.cost.type = type;
          if (!has_cost) use.cost.flops = use.cost.elements = 0;
          const auto [entry, is_new] =
              by_cost_.try_emplace({use.name, use.cost.shapes, type.name, use.cost.flops,
                                    use.cost.elements, use.cost.needed_share});
          if (is_new) entry->second = found_.uses.add(std::move(use));
          return entry->second;
        });
  }

  OperatorId count(const OperatorCall& call) {
    const KernelVariant* kernel = call.longest_kernel == kNone<OpId>
                                      ? nullptr
                                      : analysis_.kernels().find(call.longest_kernel);
    const bool has_cost = does_all_flops(call, kernel);
    const OperatorId id =
        use_of(call.signature, type_of(call, has_cost ? kernel : nullptr), has_cost);
    OperatorUse& use = found_.uses[id];
    ++use.calls;
    add_to(use.host_time, call.host_time);
    add_to(use.gpu_time, call.gpu_time);
    if (use.cost.flops > 0)
      found_.products.push_back(
          {kernel != nullptr ? call.gpu_start : trace_.ranges[call.range].time.start, id,
           kernel != nullptr ? kernel->gpu : kNone<GpuId>});
    if (kernel == nullptr || call.may_be_cut || analysis_.options().selects_kernels) return id;
    const Peaks peaks = peaks_of(kernel->limits, use.cost.type.name, analysis_.options().peaks);
    const auto add_ideal = [&](double& time, double amount, double peak) {
      // One call on a GPU that is not known makes the sum unknown.
      time = peak > 0 && (time > 0 || use.rated.calls == 0) ? time + 1e9 * amount / peak : 0;
    };
    add_ideal(use.rated.compute_time, use.cost.flops * use.cost.needed_share, peaks.flops);
    add_ideal(use.rated.memory_time, use.bytes(), peaks.bytes);
    ++use.rated.calls;
    add_to(use.rated.time, call.gpu_time);
    return id;
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const RangeIndex& index_ = analysis_.range_index();
  const PytorchRoles& roles_ = analysis_.pytorch_roles();
  IdVector<SignatureId, OperatorSignature> signatures_;
  IdVector<RangeId, SignatureId> of_ranges_{trace_.ranges.size(), kNone<SignatureId>};
  IdVector<RangeId, OperatorCallId> owners_{trace_.ranges.size(), kNone<OperatorCallId>};
  IdVector<OperatorCallId, OperatorCall> calls_;
  std::vector<bool> is_wrapper_ = std::vector<bool>(trace_.ranges.size());
  std::vector<bool> is_sparse_ = std::vector<bool>(trace_.ranges.size());
  StringPool types_;
  DenseMap<std::array<uint32_t, 3>, OperatorId> by_signature_;
  std::map<std::tuple<std::string_view, std::string, std::string_view, double, double, double>,
           OperatorId>
      by_cost_;
  Operators found_;
};

}  // namespace

double OperatorUse::ideal_time() const {
  if (multiplies(cost.kind) && rated.compute_time == 0) return 0;
  return std::max(rated.compute_time, rated.memory_time);
}

std::optional<std::string_view> OperatorUse::bound() const {
  if (ideal_time() == 0 || rated.memory_time == 0) return std::nullopt;
  return rated.compute_time > rated.memory_time ? "compute" : "memory";
}

bool may_have_shapes(const Trace& trace) {
  for (const StringId id : trace.strings.ids()) {
    if (contains_any(trace.strings[id], {"\"Input Dims\"", "\"Input dims\"", ", sizes = ["}))
      return true;
  }
  return false;
}

Operators find_operators(const Analysis& analysis) {
  if (!analysis.pytorch_roles().has(PytorchRole::kOperator)) return {};
  return OperatorFinder(analysis).find();
}

}  // namespace gpuprof::analysis
