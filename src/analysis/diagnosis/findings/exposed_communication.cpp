#include <algorithm>
#include <map>

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {
namespace {

/// One kind of collective: its kernels on each GPU, in order.
using Participants = std::vector<std::vector<Interval>>;

/// The other GPU's part in the collective that is the `turn`th of `own`.
const Interval* counterpart(const std::vector<Interval>& own, size_t turn,
                            const std::vector<Interval>& other) {
  // Counting needs no common clock. Where a recording missed some, they still end together.
  if (other.size() == own.size()) return &other[turn];
  const Interval time = own[turn];
  const auto distance = [time](const Interval* to) { return std::chrono::abs(to->end - time.end); };
  const Interval* best = nullptr;
  auto next = std::ranges::upper_bound(other, time.end, {}, &Interval::start);
  for (int tried = 0; tried < 2 && next != other.begin(); ++tried) {
    --next;
    if (next->touches(time) && (best == nullptr || distance(&*next) < distance(best)))
      best = &*next;
  }
  return best;
}

/// A collective ends on all GPUs together, so the one whose kernel is shortest came last.
void add_straggler_waits(const Participants& kernels, std::vector<Nanos>& waited_for) {
  const auto first = std::ranges::find_if(kernels, [](const auto& own) { return !own.empty(); });
  for (size_t turn = 0; first != kernels.end() && turn < first->size(); ++turn) {
    std::vector<std::pair<Nanos, size_t>> lengths;
    for (size_t gpu = 0; gpu < kernels.size(); ++gpu) {
      if (const Interval* run = counterpart(*first, turn, kernels[gpu]))
        lengths.emplace_back(run->duration(), gpu);
    }
    const auto [shortest, last] = std::ranges::min(lengths);
    for (const auto& [length, gpu] : lengths) add_to(waited_for[last], length - shortest);
  }
}

}  // namespace

Findings exposed_communication(const Subject& subject) {
  const Trace& trace = subject.trace;
  Blame blame(subject.regions);
  Nanos in_all{};
  std::map<StringId, Participants> collectives;
  DenseMap<StringId, char> communicates;
  for (const GpuAccount& gpu : subject.gpus) {
    if (gpu.use.communication.empty()) continue;
    std::vector<OpId> kernels;
    for (const OpId id : gpu.ops) {
      const GpuOp& op = trace.ops[id];
      const auto classify = [&] { return trace.communicates(op.name); };
      if (communicates.get(op.name, classify) == 0 || op.time.end <= subject.steady_from) continue;
      kernels.push_back(id);
      collectives.try_emplace(op.name, subject.gpus.size())
          .first->second[&gpu - subject.gpus.data()]
          .push_back(op.time);
    }
    subject.blame_exposed(kernels, gpu.use.compute, blame);
    if (!kernels.empty())
      add_to(in_all,
             overlap(gpu.use.communication, {trace.ops[kernels.front()].time.start, kTimeLimit}));
  }
  if (!subject.matters(blame.total())) return {};

  Finding finding = finding_from(blame);
  finding.evidence = fmt::format("Of {} in communication kernels, {} has no compute beside it.",
                                 human_duration(in_all), share_of(blame.total(), in_all));
  finding.advice =
      "Overlap communication with compute (DDP buckets, FSDP prefetch, async_op=True), communicate "
      "less often with gradient accumulation, or send a smaller type.";
  finding.metrics = {{"communication_ns", in_all.count()}};

  std::vector<Nanos> waited_for(subject.gpus.size());
  for (const auto& [name, kernels] : collectives) add_straggler_waits(kernels, waited_for);
  const auto worst = std::ranges::max_element(waited_for);
  const Nanos waiting = total_time(waited_for, std::identity());
  if (*worst > waiting / 2 && *worst > in_all / 10) {
    const GpuAccount& late = subject.gpus[worst - waited_for.begin()];
    finding.evidence += fmt::format(" The others wait {} for {}, which arrives last.",
                                    human_duration(*worst), subject.name_of(late));
    finding.advice =
        fmt::format("First find why {} is late: uneven work, slower input or lower clocks. {}",
                    subject.name_of(late), finding.advice);
    append(finding.metrics,
           {{"straggler_gpu", trace.gpus[late.gpu].number}, {"straggler_wait_ns", worst->count()}});
    if (late.rank) finding.metrics.emplace_back("straggler_rank", *late.rank);
  } else if (subject.gpus.size() == 1) {
    finding.advice += " Give analyze the traces of all ranks to see which one the others wait for.";
  }
  return {finding};
}

}  // namespace gpuprof::analysis::rules
