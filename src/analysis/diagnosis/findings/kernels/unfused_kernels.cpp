#include "analysis/diagnosis/findings/kernels/kernel_fault.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// Why a kernel could go.
enum class Fusion : uint8_t { kNone, kChain, kAttention, kLayout, kOptimizer };

struct FusionFacts {
  std::string_view form;
  /// Follows a count of kernels.
  std::string_view description;
  /// What is left of such a kernel's time.
  Estimate left;
};

/// Each kernel of a chain writes a tensor that the next reads back. Fused, only the inputs of its
/// own remain to be read.
constexpr auto kFusions = std::to_array<FusionFacts>({
    {},
    {"chain", "in chains of elementwise and reduction kernels", {0.6, 0.3, 0}},
    {"attention", "in attention that is spelled out as matmul, softmax and matmul", {0.4, 0.15, 0}},
    {"layout", "that only convert between NCHW and NHWC", {0.3, 0, 0}},
    {"optimizer", "in an optimiser that makes several passes over the weights", {0.6, 0.3, 0}},
});

/// Goes through one stream's kernels, and marks those that fusing would remove.
class ChainFinder {
 public:
  ChainFinder(const Subject& subject, std::vector<Fusion>& fusions,
              const IdVector<VariantId, Fusion>& roles,
              const IdVector<RegionId, char>& in_optimizer)
      : subject_(subject), fusions_(fusions), roles_(roles), in_optimizer_(in_optimizer) {}

  void add(OpId id) {
    // Other work lies between kernels that are further apart.
    constexpr Nanos kLongestGap = std::chrono::milliseconds(1);
    const GpuOp op = subject_.trace.ops[id];
    const VariantId variant = subject_.kernels.id_of(id);
    if (op.kind == OpKind::kMemset) return;
    const KernelTraits* traits =
        variant == kNone<VariantId> ? nullptr : subject_.kernels.find(id)->traits;
    const Fusion role = traits == nullptr ? Fusion::kNone : roles_[variant];
    const bool is_gemm = traits != nullptr && traits->kind == "gemm";
    if (role == Fusion::kLayout) fusions_[index_of(id)] = role;
    if (!chain_.empty() && (role == Fusion::kNone || role == Fusion::kLayout ||
                            op.time.start - end_ > kLongestGap || op.time.start >= step_end_))
      close(is_gemm);
    end_ = op.time.end;
    if (role == Fusion::kNone || role == Fusion::kLayout) {
      follows_gemm_ = is_gemm;
      return;
    }
    if (chain_.empty()) {
      const std::optional<Steps>& steps = subject_.steps;
      const auto step = steps ? steps->step_at(op.time.start) : std::nullopt;
      step_end_ = step && *step + 1 < steps->times.size() ? steps->times[*step].end : kTimeLimit;
    }
    chain_.push_back(id);
  }

  void close(bool precedes_gemm) {
    constexpr size_t kShortestChain = 3;
    const Trace& trace = subject_.trace;
    const auto role_of = [&](OpId op) { return roles_[subject_.kernels.id_of(op)]; };
    const auto any = [&](auto test) { return std::ranges::any_of(chain_, test); };
    if (follows_gemm_ && precedes_gemm &&
        any([&](OpId op) { return role_of(op) == Fusion::kAttention; })) {
      for (const OpId op : chain_) fusions_[index_of(op)] = Fusion::kAttention;
    } else if (chain_.size() >= kShortestChain &&
               // One kernel over and over is a benchmark, or a loop over tensors.
               any([&](OpId op) { return trace.ops[op].name != trace.ops[chain_.front()].name; })) {
      const OpId longest =
          std::ranges::max(chain_, {}, [&](OpId op) { return trace.ops[op].time.duration(); });
      for (const OpId op : chain_) {
        const bool optimizes = role_of(op) == Fusion::kOptimizer ||
                               in_optimizer_[subject_.regions.op_regions[op]] != 0;
        if (op != longest) fusions_[index_of(op)] = optimizes ? Fusion::kOptimizer : Fusion::kChain;
      }
    }
    chain_.clear();
    follows_gemm_ = false;
  }

 private:
  const Subject& subject_;
  std::vector<Fusion>& fusions_;
  const IdVector<VariantId, Fusion>& roles_;
  const IdVector<RegionId, char>& in_optimizer_;
  std::vector<OpId> chain_;
  Nanos end_{};
  Nanos step_end_{};
  bool follows_gemm_ = false;
};

/// What a kernel can be part of.
Fusion role_in_fusion(const Subject& subject, const KernelVariant& kernel) {
  const std::string_view kind = kernel.traits->kind.value_or("");
  const std::string name = to_lower(subject.trace.strings[kernel.name]);
  if (kernel.traits->is_fused || subject.program().toolchain == Toolchain::kTensorRt)
    return Fusion::kNone;
  if (contains_any(name, {"nchwtonhwc", "nhwctonchw"})) return Fusion::kLayout;
  if (kind == "softmax") return Fusion::kAttention;
  if (kind == "optimizer") return Fusion::kOptimizer;
  return is_one_of(kind, {"elementwise", "reduction", "normalization"}) ? Fusion::kChain
                                                                        : Fusion::kNone;
}

std::vector<Fusion> find_fusions(const Subject& subject) {
  IdVector<VariantId, Fusion> roles;
  for (const KernelVariant& kernel : subject.kernels.variants())
    roles.push_back(role_in_fusion(subject, kernel));
  const RegionTree& tree = subject.regions;
  IdVector<RegionId, char> in_optimizer(tree.regions.size());
  for (const RegionId id : tree.regions.ids()) {
    if (id == kRootRegion) continue;
    const std::string name = to_lower(tree.name(id));
    in_optimizer[id] = static_cast<char>(
        in_optimizer[tree.regions[id].parent] != 0 ||
        (contains_any(name, {"optimizer", "optimiser"}) && !contains(name, "zero")));
  }
  std::vector<Fusion> fusions(subject.trace.ops.size());
  std::vector streams(subject.trace.streams.size(),
                      ChainFinder(subject, fusions, roles, in_optimizer));
  for (const GpuAccount& gpu : subject.gpus) {
    for (const OpId op : subject.steady_ops(gpu))
      streams[index_of(subject.trace.ops[op].stream)].add(op);
  }
  for (ChainFinder& stream : streams) stream.close(false);
  return fusions;
}

std::string advice_on_fusion(const Subject& subject, Fusion fusion) {
  using enum Toolchain;
  switch (fusion) {
    case Fusion::kAttention:
      return subject.advice("Use a fused attention kernel, such as cuDNN's or FlashAttention.",
                            {{kPyTorch, "Use torch.nn.functional.scaled_dot_product_attention."}});
    case Fusion::kLayout:
      return subject.advice("Keep the tensors in NHWC, which tensor cores work in.",
                            {{kPyTorch, "Put the model and its input in torch.channels_last."}});
    case Fusion::kOptimizer:
      return subject.advice("Update all weights in one kernel.",
                            {{kPyTorch, "Use one of torch.optim's optimisers, with fused=True."}});
    default:
      return subject.advice(
          "Fuse each chain into one kernel, so that its data is read and written once.",
          {{kPyTorch, subject.program().uses_torch_compile
                          ? "These run outside the compiled code: compile them too, and look for "
                            "graph breaks with TORCH_LOGS=graph_breaks."
                          : "torch.compile fuses such chains."},
           {kXla, "Compile them as one function: jax.jit, or jit_compile=True in TensorFlow."},
           {kDirectives, "Merge the loops, so that their data is read and written once."}});
  }
}

}  // namespace

Findings unfused_kernels(const Subject& subject) {
  std::vector<Fusion> fusions = find_fusions(subject);
  std::array<std::pair<Nanos, int64_t>, kFusions.size()> totals{};
  Blame blame(subject.regions);
  NamedTimes names;
  for (const GpuAccount& gpu : subject.gpus) {
    Nanos counted_to = Nanos::min();
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp op = subject.trace.ops[id];
      if (op.kind != OpKind::kKernel) continue;
      const Interval own{std::clamp(counted_to, op.time.start, op.time.end), op.time.end};
      counted_to = std::max(counted_to, op.time.end);
      const Fusion fusion = fusions[index_of(id)];
      if (fusion == Fusion::kNone) continue;
      blame.add(id, own);
      names.add(op.name, own.duration());
      auto& [time, count] = totals.at(index_of(fusion));
      add_to(time, own.duration());
      ++count;
    }
  }
  if (!subject.matters(blame.total())) return {};

  Finding finding = finding_from(blame);
  finding.kernels = names.ranked();
  std::vector<std::string> facts;
  std::vector<std::string> advice;
  for (const uint32_t i :
       ids_by(totals.size(), [&](uint32_t each) { return -totals.at(each).first; })) {
    const auto [time, count] = totals.at(i);
    if (count == 0) continue;
    finding.metrics.emplace_back(
        std::array{"", "chain_ns", "attention_ns", "layout_ns", "optimizer_ns"}.at(i),
        time.count());
    if (time < blame.total() / 8) continue;
    if (facts.empty()) finding.form = kFusions.at(i).form;
    facts.push_back(fmt::format("{} {} ({})", counted(count, "kernel"), kFusions.at(i).description,
                                human_duration(time)));
    advice.push_back(advice_on_fusion(subject, static_cast<Fusion>(i)));
  }
  finding.evidence =
      fmt::format("By their names, these mostly move data that need not leave the chip: {}.",
                  join(facts, "; "));
  finding.advice = join(advice, " ");
  finding.remedy = {
      finding.form == "layout" ? "Keeping one layout" : "Fusing kernels",
      [fusions = std::move(fusions)](const Node& node, Scenario scenario, Timing& timing) {
        if (node.op == kNone<OpId> || fusions[index_of(node.op)] == Fusion::kNone) return;
        const double left = kFusions.at(index_of(fusions[index_of(node.op)])).left[scenario];
        if (!node.is_on_host()) {
          timing.duration *= left;
          timing.latency *= left;
          return;
        }
        // Its launch goes too, which counts as far as the GPU was waiting for it.

        const double launching = timing.lead + timing.duration;
        if (launching <= 0 || launching > length_of(replay::kLongestDispatch)) return;
        const double kept = 1 - (1 - left) * std::clamp(node.idle / launching, 0.0, 1.0);
        timing.lead *= kept;
        timing.duration *= kept;
      }};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
