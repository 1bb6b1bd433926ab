#include "analysis/core/analysis.h"
#include "analysis/graphics/frames.h"
#include "analysis/graphics/main_loop.h"
#include "analysis/steps/step_names.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {
namespace {

/// The steps of the slowest process, among the ranges that pass `test`. Nothing if a process
/// spreads them over its threads, as a server does its requests.
std::optional<HostSteps> steps_among(const Analysis& analysis, const Steps& blank, size_t fewest,
                                     auto test) {
  const Trace& trace = analysis.trace();
  std::map<ThreadId, std::vector<Interval>> by_thread;
  IdVector<ProcessId, size_t> counts(trace.processes.size());
  for (const RangeId id : trace.ranges.ids()) {
    if (!test(id)) continue;
    const Range& range = trace.ranges[id];
    by_thread[range.thread].push_back(range.time);
    ++counts[trace.process_id(range.thread)];
  }
  std::optional<HostSteps> slowest;
  for (auto& [thread, ranges] : by_thread) {
    if (10 * ranges.size() < 9 * counts[trace.process_id(thread)]) continue;
    sort_with(ranges, outer_first);
    Steps steps = blank;
    const bool is_crowded = analysis.range_index().is_crowded(thread);
    for (const Interval time : ranges) {
      if (!steps.times.empty() && time.end <= steps.times.back().end && !is_crowded) continue;
      if (!steps.times.empty()) steps.times.back().end = time.start;
      steps.times.push_back(time);
    }
    if (steps.times.size() < fewest) continue;
    steps.summarize_periods();
    if (!slowest || steps.period.mean > slowest->steps.period.mean)
      slowest = {thread, std::move(steps), union_of(ranges)};
  }
  return slowest;
}

/// Regions that hold a fair part of the time: those called a step first, and then the outermost.
std::vector<RegionId> rank_host_regions(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const RegionTree& tree = analysis.regions();
  constexpr size_t kMostRegionsTried = 16;
  Nanos longest{};
  for (const Region& region : tree.regions) {
    if (!is_of_interpreter(trace.strings[region.domain]))
      longest = std::max(longest, region.cpu_time);
  }
  std::vector<RegionId> regions = filtered(tree.regions.ids(), [&](RegionId id) {
    return id != kRootRegion && tree.regions[id].cpu_time > longest / 5 &&
           !is_of_interpreter(trace.strings[tree.regions[id].domain]) &&
           !tree.name(id).starts_with("aten::");
  });
  IdVector<StringId, RangeRole> roles(tree.names.size());
  for (const RegionId id : regions) roles[tree.regions[id].name] = role_by_name(tree.name(id));
  sort_by(regions, [&](RegionId id) {
    const Region& region = tree.regions[id];
    const RangeRole role = roles[region.name];
    return std::tuple(std::min(role, RangeRole::kUnknown), role == RangeRole::kLoop, region.depth,
                      -region.cpu_time);
  });
  regions.resize(std::min(regions.size(), kMostRegionsTried));
  return regions;
}

std::optional<HostSteps> find_own_steps(const Analysis& analysis) {
  const RegionTree& tree = analysis.regions();
  for (const RegionId region : rank_host_regions(analysis)) {
    if (is_frame_region(analysis.trace(), tree, region)) continue;
    const RangeRole role = role_by_name(tree.name(region));
    const bool is_named = role < RangeRole::kUnknown;
    // What repeats within one step is its layers.
    if (role == RangeRole::kLayer ||
        (role == RangeRole::kStep && tree.regions[region].instances == 1))
      break;
    // By name, since each range that is never closed holds those that follow.
    const auto is_like = [&, name = tree.regions[region].name](RangeId id) {
      return tree.regions[tree.range_regions[id]].name == name;
    };
    std::optional<HostSteps> found = steps_among(
        analysis, {std::string(tree.name(region)), is_named}, is_named ? 2 : kFewestSteps, is_like);
    if (found && (is_named || found->steps.has_even_period())) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<HostSteps> find_host_steps(const Analysis& analysis) {
  const RegionTree& tree = analysis.regions();
  const IdVector<RangeId, char> told = mark_told_steps(analysis);
  if (const auto first = std::ranges::find(told, 1); first != told.end()) {
    const RegionId region = tree.range_regions[id_at<RangeId>(first - told.begin())];
    return steps_among(analysis, {std::string(tree.name(region)), true}, 1,
                       [&](RangeId id) { return told[id] != 0; });
  }
  std::optional<HostSteps> frames = frames_as_steps(analysis.trace());
  std::optional<HostSteps> own = find_own_steps(analysis);
  if (!frames || !own) return frames ? frames : own;
  return outweighs_frames(analysis.trace(), *own, *frames) ? own : frames;
}

}  // namespace gpuprof::analysis
