#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

Subject::Subject(const Analysis& shared, const Diagnosis& diagnosis)
    : analysis(shared),
      kernels(shared.kernels()),
      trace(shared.trace()),
      regions(shared.regions()),
      gpus(diagnosis.gpus),
      steps(diagnosis.steps),
      job(diagnosis.job.get()),
      steady_from(diagnosis.steady_from),
      steady_elapsed(diagnosis.steady_elapsed()),
      span(diagnosis.span()),
      idle(span - diagnosis.busy()) {
  for (const GpuAccount& gpu : gpus) {
    add_to(steady_span, overlap({gpu.use.span}, {steady_from, kTimeLimit}));
    if (trace.left_out.empty() || trace.left_out[gpu.gpu].empty()) continue;
    false_gaps_.resize(trace.gpus.size());
    false_gaps_[gpu.gpu] = filtered(difference_of({gpu.use.span}, gpu.use.busy), [&](Interval gap) {
      return overlap(trace.left_out[gpu.gpu], gap) > Nanos(0);
    });
    steady_span -= overlap(false_gaps_[gpu.gpu], {steady_from, kTimeLimit});
  }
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
      if (const IdleStretch stretch = gpu.idle[i];
          stretch.time.start >= steady_from &&
          (false_gaps_.empty() || overlap(false_gaps_[gpu.gpu], stretch.time) == Nanos(0)))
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
      if (until > at) blame.add(op, {at, until});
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

std::optional<IdleCause> Subject::main_idle_cause() const {
  if (!false_gaps_.empty()) return std::nullopt;
  std::array<Nanos, kIdleCauses.size()> times{};
  for (const GpuAccount& gpu : gpus) {
    for (size_t i = 0; i < times.size(); ++i) add_to(times.at(i), gpu.idle_by_cause.at(i));
    for (size_t i = 0; i < gpu.idle.size() && gpu.idle[i].time.start < steady_from; ++i)
      times.at(index_of(gpu.idle[i].cause)) -= gpu.idle[i].time.duration();
  }
  if (total_time(times, std::identity()) <= steady_span / 2) return std::nullopt;
  return static_cast<IdleCause>(std::ranges::max_element(times) - times.begin());
}

std::string Subject::advice(
    std::string_view for_cuda,
    std::initializer_list<std::pair<Toolchain, std::string_view>> others) const {
  for (const auto& [toolchain, text] : others) {
    if (toolchain == program().toolchain) return std::string(text);
  }
  return std::string(for_cuda);
}

const IdVector<VariantId, Subject::KernelUse>& Subject::kernel_uses() const {
  return kernel_uses_.get([this] {
    IdVector<VariantId, KernelUse> uses(kernels.variants().size());
    for (const GpuAccount& gpu : gpus) {
      // The kernel that ends last so far, and since when it has been alone.
      KernelUse* leader = nullptr;
      Interval alone{Nanos::min(), Nanos::min()};
      const auto settle = [&](Nanos until) {
        if (leader != nullptr && std::min(until, alone.end) > alone.start)
          add_to(leader->alone, std::min(until, alone.end) - alone.start);
      };
      for (const OpId op : steady_ops(gpu)) {
        if (kernels.id_of(op) == kNone<VariantId>) continue;
        const Interval time = trace.ops[op].time;
        KernelUse& use = uses[kernels.id_of(op)];
        ++use.count;
        add_to(use.time, time.duration());
        settle(time.start);
        alone.start = std::max({alone.start, time.start, std::min(alone.end, time.end)});
        if (time.end > alone.end) alone.end = time.end, leader = &use;
      }
      settle(kTimeLimit);
    }
    return uses;
  });
}

const IdVector<VariantId, Subject::OperatorRating>& Subject::operator_ratings() const {
  return operator_ratings_.get([this] {
    IdVector<VariantId, OperatorRating> ratings;
    if (!analysis.has_operator_shapes()) return ratings;
    const Operators& operators = analysis.operators();
    IdVector<VariantId, std::map<OperatorId, Nanos>> times(kernels.variants().size());
    for (const GpuAccount& gpu : gpus) {
      for (const OpId op : steady_ops(gpu)) {
        const OperatorId id = operators.of_ops[op];
        if (kernels.id_of(op) != kNone<VariantId> && id != kNone<OperatorId> &&
            operators.uses[id].ideal_time() > 0)
          add_to(times[kernels.id_of(op)][id], trace.ops[op].time.duration());
      }
    }
    for (const VariantId variant : times.ids()) {
      OperatorRating& rating = ratings.emplace_back();
      const Nanos rated = total_time(times[variant], [](auto& each) { return each.second; });
      if (rated == Nanos(0) || rated < kernel_uses()[variant].time / 2) continue;
      Nanos longest{};
      for (const auto& [id, time] : times[variant]) {
        const OperatorUse& use = operators.uses[id];
        const double needed =
            use.ideal_time() + kShortestKernel * static_cast<double>(use.rated.calls);
        rating.efficiency +=
            std::min(needed / length_of(use.rated.time), 1.0) * length_of(time) / length_of(rated);
        if (time > longest) longest = time, rating.use = &use;
      }
    }
    return ratings;
  });
}

const replay::Schedule& Subject::schedule() const {
  return *schedule_.get([this] { return std::make_unique<replay::Schedule>(analysis); });
}

const std::vector<StagedCopy>& Subject::staged_copies() const {
  return staged_copies_.get([this] { return find_staged_copies(trace); });
}

const std::vector<OpId>& Subject::mpi_staging() const {
  return mpi_staging_.get([this] { return find_mpi_staging(trace, analysis.launches()); });
}

std::string share_of(Nanos part, Nanos whole) {
  return fmt::format("{:.0f}%", percent(part.count(), whole.count()));
}

}  // namespace gpuprof::analysis::rules
