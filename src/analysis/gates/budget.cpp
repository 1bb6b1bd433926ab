#include "analysis/gates/budget.h"

#include <charconv>

#include "analysis/compare/likeness.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

using Reading = BudgetMetric::Reading;
using Bound = BudgetLimit::Bound;

constexpr auto kBudgetMetrics = std::to_array<BudgetMetric>({
    {"run", "time", std::nullopt, Reading::kTime},
    {"step", "time", std::nullopt, Reading::kQuantile, 0.5},
    {"step", "mean_time", std::nullopt, Reading::kMeanTime},
    {"step", "p90_time", std::nullopt, Reading::kQuantile, 0.9},
    {"step", "p95_time", std::nullopt, Reading::kQuantile, 0.95},
    {"step", "p99_time", std::nullopt, Reading::kQuantile, 0.99},
    {"gpu", "busy_time", Subject::kBusy, Reading::kTime},
    {"gpu", "idle_time", Subject::kIdle, Reading::kTime},
    {"gpu", "span", Subject::kSpan, Reading::kTime},
    {"gpu", "utilization", Subject::kBusy, Reading::kShareOfSpan},
    {"kernel", "time", Subject::kKernel, Reading::kTime},
    {"kernel", "mean_time", Subject::kKernel, Reading::kMeanTime},
    {"kernel", "count", Subject::kKernel, Reading::kCount},
    {"copy", "time", Subject::kCopy, Reading::kTime},
    {"copy", "bytes", Subject::kCopy, Reading::kBytes},
    {"copy", "count", Subject::kCopy, Reading::kCount},
    {"region", "time", Subject::kRegion, Reading::kTime},
    {"region", "mean_time", Subject::kRegion, Reading::kMeanTime},
    {"region", "wall_time", Subject::kRegionWall, Reading::kTime},
    {"region", "mean_wall_time", Subject::kRegionWall, Reading::kMeanTime},
    {"region", "p50_wall_time", Subject::kRegionWall, Reading::kQuantile, 0.5},
    {"region", "p90_wall_time", Subject::kRegionWall, Reading::kQuantile, 0.9},
    {"region", "p95_wall_time", Subject::kRegionWall, Reading::kQuantile, 0.95},
    {"region", "p99_wall_time", Subject::kRegionWall, Reading::kQuantile, 0.99},
    {"region", "p999_wall_time", Subject::kRegionWall, Reading::kQuantile, 0.999},
    {"region", "bytes", Subject::kRegion, Reading::kBytes},
    {"region", "count", Subject::kRegionWall, Reading::kCount},
    {"finding", "cost", Subject::kFinding, Reading::kTime},
    {"finding", "share", Subject::kFinding, Reading::kShareOfSpan},
    {"finding", "count", Subject::kFinding, Reading::kCount},
});

bool is_named_exactly(const Tally& tally, const std::string& name) {
  return name == tally.key || name == tally.name || name == tally.alias;
}

bool is_named_loosely(const Tally& tally, const std::string& name) {
  if (tally.subject == Subject::kKernel) return matches_kernel(name, tally.name);
  if (tally.subject == Subject::kCopy) return tally.name == fmt::format("[CUDA memcpy {}]", name);
  return matches_glob(name, tally.name) || matches_glob(name, tally.alias);
}

std::vector<const Tally*> tallies_named(const std::string& name, Subject subject,
                                        const Digest& digest) {
  const auto& tallies = digest.tallies;
  // Else a rule on the kernel "add" could not leave out "add_bias".
  const bool is_exact =
      subject == Subject::kKernel && std::ranges::any_of(tallies, [&](const Tally& tally) {
        return tally.subject == subject && is_named_exactly(tally, name);
      });
  std::vector<const Tally*> found;
  // A region's amounts include those of the regions within it.
  std::vector<bool> is_counted(tallies.size());
  for (size_t i = 0; i < tallies.size(); ++i) {
    const Tally& tally = tallies[i];
    if (tally.subject != subject) continue;
    is_counted[i] = tally.parent && is_counted[*tally.parent];
    if (is_counted[i]) continue;
    is_counted[i] = name.empty() || is_named_exactly(tally, name) ||
                    (!is_exact && is_named_loosely(tally, name));
    if (is_counted[i]) found.push_back(&tally);
  }
  return found;
}

std::string amount_text(double value, BudgetUnit unit) {
  if (unit == BudgetUnit::kTime) return human_duration(value);
  if (unit == BudgetUnit::kBytes) return human_bytes(value);
  return unit == BudgetUnit::kPercent ? fmt::format("{:.4g}%", value)
                                      : fmt::format("{:.9g}", value);
}

std::string why_unmeasured(const BudgetRule& rule, const BudgetMetric& metric,
                           const Digest& digest) {
  if (!metric.subject)
    return fmt::format("no steps were found in {}; name their ranges with --step", digest.path);
  if (!digest.can_measure(*metric.subject))
    return fmt::format("matches nothing: {} has no {} work", digest.path,
                       digest.has_queue_work ? "CUDA" : "GPU");
  if (rule.is_per_step && digest.steps == 0)
    return fmt::format("per_step is set, but no steps were found in {}", digest.path);
  std::vector<std::string> names;
  for (const Tally& tally : digest.tallies) {
    if (tally.subject != metric.subject) continue;
    names.emplace_back(tally.subject == Subject::kKernel ? kernel_base_name(tally.name)
                                                         : tally.alias);
  }
  return fmt::format("matches nothing in {}{}", digest.path, suggestion(rule.name, names));
}

std::optional<double> measure_elapsed(const BudgetMetric& metric, const Timing& timing) {
  if (metric.reading == Reading::kTime) return timing.run.time;
  if (!timing.loop) return std::nullopt;
  if (metric.quantile == 0.5) return std::round(timing.loop->median.time);
  std::vector<int64_t> periods = timing.loop->periods;
  return metric.reading == Reading::kMeanTime ? summarize(periods).mean
                                              : quantile(periods, metric.quantile);
}

double quantile_of_ranges(const std::vector<const Tally*>& tallies, const BudgetRule& rule,
                          double fraction) {
  std::vector<int64_t> durations;
  for (const Tally* tally : tallies)
    append(durations, std::span(tally->durations).subspan(rule.is_per_step ? tally->warm_up : 0));
  return durations.empty() ? 0 : quantile(durations, fraction);
}

class LimitCheck {
 public:
  LimitCheck(const BudgetRule& rule, const BudgetLimit& limit)
      : rule_(rule),
        limit_(limit),
        result_{.table = rule.table, .name = rule.name, .limit = limit.key(), .line = limit.line} {}

  CheckResult run(const Runs& runs, const Runs& baseline, bool needs_confidence) && {
    if (!measure(runs, values_, result_.measured)) return result_;
    if (limit_.is_relative() && !measure(baseline, base_values_, result_.baseline)) return result_;
    if (limit_.is_relative() && rule_.table == "step" && !have_like_steps(baseline[0], runs[0])) {
      result_.message = "the steps are not like the baseline's; name their ranges with --step";
      return result_;
    }
    const double measured = median_of(values_);
    const double before = result_.baseline.value_or(0);
    const double factor = (100 + (is_floor() ? -limit_.value : limit_.value)) / 100;
    const double allowed = limit_.is_relative() ? before * factor : limit_.value;
    result_.allowed = allowed;
    result_.outcome = judge_bounds(Bounds{measured, measured}, allowed, is_floor());
    result_.message = text(measured) + (rule_.is_per_step ? " per step" : "");
    if (limit_.is_relative()) {
      result_.message += ", was " + text(before);
      if (before > 0)
        result_.message += fmt::format(": {:+.1f}%", 100 * (measured - before) / before);
      result_.message += fmt::format(", limit {}{:g}%", is_floor() ? '-' : '+', limit_.value);
    } else {
      result_.message += ", limit " + text(allowed);
    }
    if (needs_confidence && !is_exact()) judge_repeats(limit_.is_relative() ? factor : allowed);
    return result_;
  }

 private:
  bool is_floor() const { return limit_.bound == Bound::kMin || limit_.bound == Bound::kDrop; }
  std::string text(double value) const { return amount_text(value, limit_.metric->unit()); }

  bool measure(const Runs& runs, std::vector<double>& values, std::optional<double>& median) {
    for (const Digest& run : runs) {
      const std::optional<double> value = measure_rule(rule_, *limit_.metric, run);
      if (!value) result_.message = why_unmeasured(rule_, *limit_.metric, run);
      if (!value) return false;
      values.push_back(*value);
    }
    median = median_of(values);
    return true;
  }

  /// Counts and sizes that are the same in every repeat have no noise.
  bool is_exact() const {
    const auto is_constant = [](const std::vector<double>& values) {
      return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
    };
    const BudgetUnit unit = limit_.metric->unit();
    return (unit == BudgetUnit::kCount || unit == BudgetUnit::kBytes) && is_constant(values_) &&
           is_constant(base_values_);
  }

  void judge_repeats(double limit) {
    const std::optional<Bounds> bounds =
        limit_.is_relative() ? ratio_bounds(base_values_, values_) : median_bounds(values_);
    result_.outcome = judge_bounds(bounds, limit, is_floor());
    if (!bounds) {
      result_.message += "; too few runs to tell, so record 5";
      return;
    }
    result_.message += limit_.is_relative()
                           ? "; " + describe_ratio_bounds(*bounds)
                           : fmt::format("; {} to {} {}", text(bounds->low), text(bounds->high),
                                         describe_confidence(*bounds));
    if (result_.outcome == Outcome::kUnsure) result_.message += ", too noisy to tell";
  }

  const BudgetRule& rule_;
  const BudgetLimit& limit_;
  CheckResult result_;
  std::vector<double> values_;
  std::vector<double> base_values_;
};

void check_capture(const char* name, const Runs& runs, std::vector<CheckResult>& results) {
  std::vector<std::string> empty;
  std::vector<std::string> losses;
  for (const Digest& run : runs) {
    if (run.is_empty()) empty.push_back(run.path + " has no GPU work and no ranges");
    for (const std::string& loss : run.losses)
      losses.push_back(runs.size() > 1 ? run.path + ": " + loss : loss);
  }
  for (const auto& [check, faults] : {std::pair("not_empty", empty), {"no_lost_events", losses}}) {
    results.push_back({"capture", name, check, faults.empty() ? Outcome::kPass : Outcome::kFail,
                       join(faults, "; ")});
  }
}

}  // namespace

BudgetUnit BudgetMetric::unit() const {
  switch (reading) {
    case Reading::kCount: return BudgetUnit::kCount;
    case Reading::kBytes: return BudgetUnit::kBytes;
    case Reading::kShareOfSpan: return BudgetUnit::kPercent;
    default: return BudgetUnit::kTime;
  }
}

std::span<const BudgetMetric> budget_metrics() { return kBudgetMetrics; }

std::string BudgetLimit::key() const {
  return fmt::format("{}_{}{}", bound == Bound::kMin ? "min" : "max", metric->name,
                     bound == Bound::kGrowth ? "_growth"
                     : bound == Bound::kDrop ? "_drop"
                                             : "");
}

std::optional<double> measure_rule(const BudgetRule& rule, const BudgetMetric& metric,
                                   const Digest& digest) {
  if (!metric.subject) return measure_elapsed(metric, digest.timing());
  // Without GPU work the capture may have failed, so not even an optional rule reads zero.
  if (!digest.can_measure(*metric.subject)) return std::nullopt;
  if (rule.is_per_step && digest.steps == 0) return std::nullopt;
  const std::vector<const Tally*> tallies = tallies_named(rule.name, *metric.subject, digest);
  if (tallies.empty() && !rule.is_optional && metric.subject != Subject::kFinding)
    return std::nullopt;
  Amount sum;
  for (const Tally* tally : tallies) sum.add(tally->amount(rule.is_per_step));
  switch (metric.reading) {
    case Reading::kCount: return sum.count;
    case Reading::kBytes: return sum.bytes;
    case Reading::kQuantile: return quantile_of_ranges(tallies, rule, metric.quantile);
    case Reading::kMeanTime: return sum.count > 0 ? sum.time / sum.count : sum.time;
    case Reading::kShareOfSpan: {
      const double span = digest.find(Subject::kSpan)->amount(rule.is_per_step).time;
      return span > 0 ? 100 * (sum.time / span) : 0;
    }
    default: return sum.time;
  }
}

std::vector<CheckResult> check_budget(const Budget& budget, const Runs& runs, const Runs& baseline,
                                      bool needs_confidence) {
  std::vector<CheckResult> results;
  check_capture("trace", runs, results);
  if (!baseline.empty()) check_capture("baseline", baseline, results);
  for (const BudgetRule& rule : budget) {
    for (const BudgetLimit& limit : rule.limits)
      results.push_back(LimitCheck(rule, limit).run(runs, baseline, needs_confidence));
  }
  return results;
}

double parse_percent(std::string_view text) {
  const std::string_view digits = trim(text).substr(trim(text).starts_with('+') ? 1 : 0);
  double value = -1;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  const std::string_view sign = trim(digits.substr(end - digits.data()));
  if (!(value >= 0 && value < 1e18) || (sign != "%" && (value != 0 || !sign.empty())))
    fail("'{}' is not a percentage; write it like 5% or 0.5%", text);
  return value;
}

}  // namespace gpuprof::analysis
