#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

Subject::Subject(const Analysis& shared, const Diagnosis& diagnosis)
    : analysis(shared),
      trace(shared.trace()),
      regions(shared.regions()),
      gpus(diagnosis.gpus),
      steps(diagnosis.steps),
      steady_from(steps ? steps->steady_from() : -kTimeLimit),
      span(diagnosis.span()),
      idle(span - diagnosis.busy()) {
  for (const GpuAccount& gpu : gpus)
    add_to(steady_span, overlap({gpu.use.span}, {steady_from, kTimeLimit}));
}

bool Subject::matters(Nanos cost, Nanos out_of, double least_percent) {
  constexpr Nanos kLeastCost = std::chrono::microseconds(100);
  return cost >= kLeastCost && percent(cost.count(), out_of.count()) >= least_percent;
}

void Subject::for_idle(std::initializer_list<IdleCause> causes,
                       const std::function<void(const IdleStretch&)>& visit) const {
  for (const GpuAccount& gpu : gpus) {
    // NOLINTNEXTLINE(modernize-loop-convert): most have another cause, and need not be unpacked.
    for (size_t i = 0; i < gpu.idle.size(); ++i) {
      if (!holds(causes, gpu.idle[i].cause)) continue;
      if (const IdleStretch stretch = gpu.idle[i]; stretch.time.start >= steady_from)
        visit(stretch);
    }
  }
}

void Subject::blame_exposed(std::span<const OpId> ops, const IntervalSet& hidden,
                            Blame& blame) const {
  Nanos counted_to = Nanos::min();
  auto cover = hidden.begin();
  for (const OpId op : ops) {
    const Interval time = trace.ops[op].time;
    for (Nanos at = std::max(counted_to, time.start); at < time.end;) {
      while (cover != hidden.end() && cover->end <= at) ++cover;
      const Nanos until = cover == hidden.end() ? time.end : std::min(cover->start, time.end);
      if (until > at) blame.add(regions.op_regions[op], {at, until});
      at = until < time.end ? cover->end : time.end;
    }
    counted_to = std::max(counted_to, time.end);
  }
}

std::span<const OpId> Subject::steady_ops(const GpuAccount& gpu) const {
  return {std::partition_point(gpu.ops.begin(), gpu.ops.end(),
                               [this](OpId op) { return trace.ops[op].time.start < steady_from; }),
          gpu.ops.end()};
}

std::string Subject::name_of(const GpuAccount& gpu) const {
  const uint32_t number = trace.gpus[gpu.gpu].number;
  return gpu.rank ? fmt::format("rank {} (GPU {})", *gpu.rank, number)
                  : fmt::format("GPU {}", number);
}

std::string share_of(Nanos part, Nanos whole) {
  return fmt::format("{:.0f}%", percent(part.count(), whole.count()));
}

}  // namespace gpuprof::analysis::rules
