#include "analysis/steps/steps.h"

#include "analysis/selection/selection.h"

namespace gpuprof::analysis {
namespace {

std::vector<int64_t> lengths_of(std::span<const Interval> times) {
  return mapped(times, [](Interval time) { return time.duration().count(); });
}

size_t count_warm_up(const std::vector<int64_t>& periods) {
  const size_t half = periods.size() / 2;
  std::vector<int64_t> later(periods.begin() + static_cast<ptrdiff_t>(half), periods.end());
  const double slow = std::max(1.5 * quantile(later, 0.5), 1.25 * quantile(later, 0.9));
  size_t count = 0;
  // A quick step may come between, as when the second is the one that compiles.
  for (size_t i = 0; i < half && i <= count + 1; ++i) {
    if (static_cast<double>(periods[i]) > slow) count = i + 1;
  }
  return count;
}

}  // namespace

std::optional<size_t> Steps::step_at(Nanos time) const {
  if (time < times.front().start || time > times.back().end) return std::nullopt;
  return std::ranges::upper_bound(times, time, {}, &Interval::start) - times.begin() - 1;
}

std::span<const Interval> Steps::timed() const {
  return std::span(times).first(std::max<size_t>(1, times.size() - 1)).subspan(warm_up);
}

void Steps::summarize_periods() {
  warm_up = 0;
  warm_up = count_warm_up(lengths_of(timed()));
  std::vector<int64_t> steady = lengths_of(timed());
  period = summarize(steady);
  period_p90 = quantile(steady, 0.9);
}

IdVector<RangeId, char> mark_told_steps(const Analysis& analysis) {
  if (analysis.options().step.empty()) return {};
  return mark_regions(analysis.trace(), {analysis.options().step}, "--step").ranges;
}

}  // namespace gpuprof::analysis
