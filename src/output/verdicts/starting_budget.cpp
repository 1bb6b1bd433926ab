#include "output/verdicts/starting_budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/compare/budget.h"
#include "analysis/diagnosis/diagnosis.h"
#include "base/text.h"

namespace gpuprof::output {
namespace {

/// TOML takes JSON's escapes.
std::string toml_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

/// Rounded up to three digits, as many as human_duration() shows.
std::string time_limit_text(double time) {
  const double unit =
      std::pow(10.0, std::max(0.0, std::floor(std::log10(std::max(time, 1.0))) - 2));
  return toml_string(human_duration(std::ceil(time / unit) * unit));
}

class BudgetDrafter {
 public:
  BudgetDrafter(const analysis::Digest& digest, double headroom)
      : digest_(digest), headroom_(headroom) {}

  std::string draft() && {
    out_ = fmt::format(
        "# Limits for `gpuprof check --budget`: what {} measured, plus {:g}%.\n"
        "# With --baseline, a rule can also have relative limits: max_time_growth = \"5%\"\n",
        printable(digest_.path), headroom_);
    if (digest_.has_gpu_work()) {
      add_rule({"gpu"}, "", {"busy_time", "utilization"});
      if (digest_.find(analysis::Subject::kKernel) != nullptr) add_rule({"kernel"}, "", {"time"});
      add_rule({.table = "copy", .is_optional = true}, "", {"bytes"});
      for (const analysis::Tally* kernel : largest(analysis::Subject::kKernel))
        add_rule({"kernel", kernel->key}, "name", {"time"});
      for (const analysis::Tally* region : largest(analysis::Subject::kRegion))
        add_rule({"region", region->key}, "name", {"time"});
      forbid_absent_findings();
    } else {
      for (const analysis::Tally* region : largest(analysis::Subject::kRegionWall))
        add_rule({"region", region->key}, "name", {"wall_time"});
    }
    return std::move(out_);
  }

 private:
  /// The few that are worth a rule each.
  std::vector<const analysis::Tally*> largest(analysis::Subject subject) const {
    constexpr size_t kMost = 10;
    constexpr double kLeastShare = 0.01;
    std::vector<const analysis::Tally*> found;
    for (const analysis::Tally& tally : digest_.tallies) {
      if (tally.subject == subject) found.push_back(&tally);
    }
    std::stable_sort(found.begin(), found.end(),
                     [](const analysis::Tally* a, const analysis::Tally* b) {
                       return a->whole.time > b->whole.time;
                     });
    if (found.empty()) return found;
    const double least =
        kLeastShare * (digest_.has_gpu_work() ? digest_.gpu_time() : found.front()->whole.time);
    std::erase_if(found, [&](const analysis::Tally* tally) { return tally->whole.time < least; });
    found.resize(std::min(found.size(), kMost));
    return found;
  }

  void forbid_absent_findings() {
    for (const std::string& id : analysis::finding_ids()) {
      // Whether the first steps stand out depends on the state of the machine's caches.
      if (id == "warm-up") continue;
      const bool is_present = std::any_of(
          digest_.tallies.begin(), digest_.tallies.end(), [&](const analysis::Tally& tally) {
            return tally.subject == analysis::Subject::kFinding && tally.key == id;
          });
      if (!is_present) add_rule({"finding", id}, "id", {"count"});
    }
  }

  void add_rule(const analysis::BudgetRule& rule, std::string_view naming_key,
                std::initializer_list<std::string_view> metrics) {
    out_ += rule.table == "gpu" ? "\n[gpu]\n" : fmt::format("\n[[{}]]\n", rule.table);
    if (!rule.name.empty()) out_ += fmt::format("{} = {}\n", naming_key, toml_string(rule.name));
    if (rule.is_optional) out_ += "optional = true\n";
    for (const analysis::BudgetMetric& metric : analysis::budget_metrics()) {
      if (metric.table == rule.table &&
          std::find(metrics.begin(), metrics.end(), metric.name) != metrics.end())
        add_limit(metric, analysis::measure_rule(rule, metric, digest_).value_or(0));
    }
  }

  void add_limit(const analysis::BudgetMetric& metric, double measured) {
    const double most = measured * (100 + headroom_) / 100;
    if (metric.unit() == analysis::BudgetUnit::kPercent) {
      const double least = std::floor(100 * measured * 100 / (100 + headroom_)) / 100;
      out_ += fmt::format("min_{} = \"{:g}%\"\n", metric.name, least);
    } else if (metric.unit() == analysis::BudgetUnit::kTime) {
      out_ += fmt::format("max_{} = {}\n", metric.name, time_limit_text(most));
    } else {
      out_ += fmt::format("max_{} = {:.0f}\n", metric.name, std::ceil(most));
    }
  }

  const analysis::Digest& digest_;
  double headroom_;
  std::string out_;
};

}  // namespace

std::string starting_budget(const analysis::Digest& digest, double headroom) {
  return BudgetDrafter(digest, headroom).draft();
}

}  // namespace gpuprof::output
