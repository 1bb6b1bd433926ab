#include "output/verdicts/job_report.h"

#include "analysis/selection/selection.h"
#include "base/json/json.h"
#include "base/text/text.h"

namespace gpuprof::output {
namespace {

using analysis::ranks::Job;
using analysis::ranks::list_some;

constexpr size_t kOutliersListed = 5;

std::vector<uint32_t> ranks_where(const Job& job, auto test) {
  return filtered(IdRange<uint32_t>(job.ranks.size()),
                  [&](uint32_t i) { return test(job.pace.ratios[i]); });
}

std::string describe_pace(const Job& job, const std::vector<uint32_t>& ranks) {
  const auto [least, most] =
      std::ranges::minmax(mapped(ranks, [&](uint32_t i) { return job.pace.ratios[i]; }));
  const std::string low = human_duration(least * job.pace.typical);
  const std::string high = human_duration(most * job.pace.typical);
  return low == high ? low : low + " to " + high;
}

/// A few one by one, and more as a group.
std::string describe_outliers(const Job& job, const std::vector<uint32_t>& ranks) {
  const auto excess = [&](uint32_t i) {
    return fmt::format("{:+.0f}%", 100 * (job.pace.ratios[i] - 1));
  };
  if (ranks.size() > kOutliersListed) {
    const uint32_t furthest =
        std::ranges::max(ranks, {}, [&](uint32_t i) { return std::abs(job.pace.ratios[i] - 1); });
    return fmt::format("{}: {}; {} is at {}", job.name_of(ranks), describe_pace(job, ranks),
                       job.name_of({furthest}), excess(furthest));
  }
  return join(mapped(ranks,
                     [&](uint32_t i) {
                       return fmt::format("{}: {} ({})", job.name_of({i}), describe_pace(job, {i}),
                                          excess(i));
                     }),
              ", ");
}

std::string describe_stages(const Job& job) {
  constexpr size_t kStagesListed = 8;
  std::map<int, std::vector<double>> ratios;
  for (const uint32_t i : ranks_where(job, [](double ratio) { return ratio > 0; })) {
    if (job.matches.stages[i] >= 0) ratios[job.matches.stages[i]].push_back(job.pace.ratios[i]);
  }
  return list_some(
      mapped(ratios,
             [&](const auto& stage) {
               return fmt::format(
                   "{}: {}", stage.first,
                   human_duration(analysis::ranks::median_of(stage.second) * job.pace.typical));
             }),
      kStagesListed);
}

double correction_of(const Job& job, uint32_t rank) {
  const analysis::ranks::Clock& clock = job.matches.clocks[rank];
  const Nanos start = job.ranks[rank].span.start;
  return clock(start) - static_cast<double>(start.count()) - clock.wall_offset;
}

size_t count_shared(const Job& job) {
  return std::ranges::count_if(job.matches.instances,
                               [](auto& instance) { return instance.members > 1; });
}

std::string describe_clocks(const Job& job) {
  const auto [least, most] = std::ranges::minmax(mapped(
      IdRange<uint32_t>(job.ranks.size()), [&](uint32_t i) { return correction_of(job, i); }));
  return fmt::format(
      "{} by {}; 95% of their kernels end within {} of the mean",
      most - least < 1 ? "found to agree"
                       : fmt::format("up to {} apart, and aligned", human_duration(most - least)),
      counted(count_shared(job), "collective"), human_duration(job.matches.high_residual));
}

Json known_ns(double time) { return std::isfinite(time) ? Json(std::llround(time)) : Json(); }

Json rank_json(const Job& job, uint32_t place) {
  const analysis::ranks::RankSummary& rank = job.ranks[place];
  const double ratio = job.pace.is_own_time ? job.pace.ratios[place] : NAN;
  const bool has_stage = !job.matches.stages.empty() && job.matches.stages[place] >= 0;
  return {{"rank", rank.rank},
          {"device", rank.device},
          {"host", unless_empty(rank.host)},
          {"file", absolute_path(rank.path)},
          {"stage", has_stage ? Json(job.matches.stages[place]) : Json()},
          {"own_ns", known_ns(ratio * job.pace.typical)},
          {"own_ratio", ratio > 0 ? Json(ratio) : Json()},
          {"waiting_ns", total_time(IdRange<uint32_t>(rank.runs.size()),
                                    [&](uint32_t run) { return job.waiting(place, run); })},
          {"clock_offset_ns", known_ns(-correction_of(job, place))},
          {"clock_drift_ppm", 0 - 1e6 * job.matches.clocks[place].drift}};
}

}  // namespace

std::vector<uint32_t> slow_ranks(const Job& job) {
  std::vector<uint32_t> ranks =
      ranks_where(job, [&](double ratio) { return ratio > 1 + job.pace.threshold; });
  sort_largest_first(ranks, [&](uint32_t i) { return job.pace.ratios[i]; });
  return ranks;
}

std::vector<std::pair<std::string_view, std::string>> job_overview(const Job& job) {
  const double threshold = job.pace.threshold;
  const size_t hosts = job.hosts().size();
  std::string text = counted(job.ranks.size(), job.noun());
  if (hosts > 1) text += " on " + counted(hosts, "host");
  const auto usual =
      ranks_where(job, [&](double ratio) { return std::abs(ratio - 1) <= threshold; });
  const bool has_pace = !usual.empty() && (job.obstacle.empty() || !job.pace.is_own_time);
  if (has_pace)
    text += fmt::format(
        ". {} {}: {} on {}", job.pace.is_own_time ? "Time apart from waiting," : "Busy time",
        job.pace.is_whole_run ? "in all"
        : job.pace.are_steps  ? "in a step"
                              : "in each part of the run",
        describe_pace(job, usual), usual.size() == job.ranks.size() ? "all" : job.name_of(usual));
  if (!job.obstacle.empty())
    text += fmt::format(". No straggler was looked for, since {}", job.obstacle);
  std::vector<std::pair<std::string_view, std::string>> lines = {{"Job", text}};
  const auto slow = ranks_where(job, [&](double ratio) { return ratio > 1 + threshold; });
  const auto fast = ranks_where(job, [&](double ratio) { return ratio < 1 - threshold; });
  if (has_pace && !slow.empty()) lines.emplace_back("  longer", describe_outliers(job, slow));
  if (has_pace && !fast.empty()) lines.emplace_back("  shorter", describe_outliers(job, fast));
  if (has_pace && !job.matches.stages.empty()) lines.emplace_back("  stages", describe_stages(job));
  if (job.matches.are_reliable()) lines.emplace_back("Clocks", describe_clocks(job));
  return lines;
}

Json job_json(const Job& job) {
  const bool is_matched = job.matches.matched_share > 0;
  return {
      {"rank_count", job.ranks.size()},
      {"host_count", job.hosts().size()},
      {"ranks_are_gpus", job.counts_gpus},
      {"typical_rank", job.ranks[job.typical].rank},
      {"missing_ranks", json_array(job.missing,
                                   [](auto& range) {
                                     return Json{{"first", range.first}, {"last", range.second}};
                                   })},
      {"collectives", count_shared(job)},
      {"matched_percent", 100 * job.matches.matched_share},
      {"clock_residual_ns", is_matched ? Json(job.matches.residual) : Json()},
      {"clock_residual_p95_ns", is_matched ? Json(job.matches.high_residual) : Json()},
      {"obstacle", unless_empty(job.obstacle)},
      {"replay", job.obstacle.empty()
                     ? Json{{"measured_ns", job.measured}, {"replayed_ns", job.replayed}}
                     : Json()},
      {"ranks", json_array(IdRange<uint32_t>(job.ranks.size()),
                           [&](uint32_t i) { return rank_json(job, i); })}};
}

void add_straggler_json(Json& json, const Job& job, std::string_view form) {
  const analysis::ranks::Straggler& found = *find_first(job.stragglers, [form](const auto& each) {
    return analysis::ranks::kStragglerForms.at(index_of(each.form)) == form;
  });
  json["ranks"] = json_array(found.ranks, [&](uint32_t i) { return job.ranks[i].rank; });
  json["hosts"] = found.hosts;
  json["stages"] = found.stages;
  json["late_steps"] = found.late_steps;
  json["slowdown"] = found.slowdown;
  json["causes"] = json_array(found.causes, [](const auto& cause) {
    return Json{{"cause", analysis::ranks::kSlownessKeys.at(index_of(cause.first))},
                {"time_ns", known_ns(cause.second)}};
  });
}

std::string doubt_of_communication(const Job& job) {
  if (!job.obstacle.empty())
    return fmt::format("Some of the communication may be a wait for a slow {}.", job.noun());
  if (job.missing.empty() && job.uncompared.empty()) return {};
  return fmt::format("Some of the communication may be a wait for {}, which could not be compared.",
                     job.missing.empty() ? job.name_of(job.uncompared)
                                         : analysis::ranks::describe_numbers("rank", job.missing));
}

Json gpus_json(const WholeJob& whole) {
  int64_t earliest = INT64_MAX;
  for (const JobFile& file : whole.summary.files) {
    if (file.wall_clock_origin > 0) earliest = std::min(earliest, file.wall_clock_origin);
  }
  std::vector<Json> gpus;
  for (const JobFile& file : whole.summary.files) {
    for (Json& gpu : Json::parse(file.gpus.empty() ? "[]" : file.gpus)) {
      if (file.wall_clock_origin > 0)
        gpu["start_ns"] =
            saturating_sum(gpu["start_ns"].get<int64_t>(), file.wall_clock_origin - earliest);
      gpus.push_back(std::move(gpu));
    }
  }
  sort_by(gpus, [](const Json& gpu) {
    return gpu["rank"].is_null() ? analysis::kNoRank : gpu["rank"].get<int64_t>();
  });
  return gpus;
}

}  // namespace gpuprof::output
