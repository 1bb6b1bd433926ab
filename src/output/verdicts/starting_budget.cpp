#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/diagnosis/diagnosis.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::output {
namespace {

/// TOML takes JSON's escapes.
std::string toml_string(std::string_view text) { return json_text(text); }

/// Rounded up to three digits, as many as human_duration() shows.
std::string time_limit_text(double time) {
  const double unit =
      std::pow(10.0, std::max(0.0, std::floor(std::log10(std::max(time, 1.0))) - 2));
  return toml_string(human_duration(std::ceil(time / unit) * unit));
}

/// The few that are worth a rule each.
std::vector<const analysis::Tally*> largest(const analysis::Digest& digest,
                                            analysis::Subject subject) {
  constexpr size_t kMost = 10;
  constexpr double kLeastShare = 0.01;
  std::vector<const analysis::Tally*> found;
  for (const analysis::Tally& tally : digest.tallies) {
    if (tally.subject == subject) found.push_back(&tally);
  }
  if (found.empty()) return found;
  sort_largest_first(found, [](auto* tally) { return tally->whole.time; });
  const double least =
      kLeastShare * (digest.has_gpu_work() ? digest.gpu_time() : found.front()->whole.time);
  std::erase_if(found, [&](const analysis::Tally* tally) { return tally->whole.time < least; });
  found.resize(std::min(found.size(), kMost));
  return found;
}

std::string limit_line(const analysis::BudgetMetric& metric, double measured, double headroom) {
  if (metric.unit() == analysis::BudgetUnit::kPercent) {
    const double least = std::floor(100 * measured * 100 / (100 + headroom)) / 100;
    return fmt::format("min_{} = \"{:g}%\"\n", metric.name, least);
  }
  const double most = measured * (100 + headroom) / 100;
  return metric.unit() == analysis::BudgetUnit::kTime
             ? fmt::format("max_{} = {}\n", metric.name, time_limit_text(most))
             : fmt::format("max_{} = {:.0f}\n", metric.name, std::ceil(most));
}

}  // namespace

std::string starting_budget(const analysis::Digest& digest, double headroom) {
  using analysis::Subject;
  std::string out = fmt::format(
      "# Limits for `gpuprof check --budget`: what {} measured, plus {:g}%.\n"
      "# With --baseline, a rule can also have relative limits: max_time_growth = \"5%\"\n",
      printable(digest.path), headroom);
  const auto add_rule = [&](const analysis::BudgetRule& rule,
                            std::initializer_list<std::string_view> metrics) {
    out += is_one_of(rule.table, {"step", "gpu"}) ? fmt::format("\n[{}]\n", rule.table)
                                                  : fmt::format("\n[[{}]]\n", rule.table);
    const char* name_key = rule.table == "finding" ? "id" : "name";
    if (!rule.name.empty()) out += fmt::format("{} = {}\n", name_key, toml_string(rule.name));
    if (rule.is_optional) out += "optional = true\n";
    for (const analysis::BudgetMetric& metric : analysis::budget_metrics()) {
      if (metric.table == rule.table && holds(metrics, metric.name))
        out += limit_line(metric, measure_rule(rule, metric, digest).value_or(0), headroom);
    }
  };
  if (digest.timing().loop) add_rule({"step"}, {"time"});
  if (!digest.has_gpu_times()) {
    for (const analysis::Tally* region : largest(digest, Subject::kRegionWall))
      add_rule({"region", region->key}, {"wall_time"});
    return out;
  }
  add_rule({"gpu"}, {"busy_time", "utilization"});
  if (digest.find(Subject::kKernel) != nullptr) add_rule({"kernel"}, {"time"});
  if (digest.has_gpu_work()) add_rule({.table = "copy", .is_optional = true}, {"bytes"});
  for (const analysis::Tally* kernel : largest(digest, Subject::kKernel))
    add_rule({"kernel", kernel->key}, {"time"});
  for (const analysis::Tally* region : largest(digest, Subject::kRegion))
    add_rule({"region", region->key}, {"time"});
  for (const std::string& id :
       digest.has_gpu_work() ? analysis::cuda_finding_ids() : std::vector<std::string>()) {
    const bool is_present = std::ranges::any_of(digest.tallies, [&](const analysis::Tally& tally) {
      return tally.subject == Subject::kFinding && tally.key == id;
    });
    // Whether the first steps stand out depends on the state of the machine's caches, and a
    // slow kernel comes to light when other faults are fixed.
    if (!is_present && id != "warm-up" && id != "slow-kernel") add_rule({"finding", id}, {"count"});
  }
  return out;
}

}  // namespace gpuprof::output
