#include "analysis/diagnosis/host/tail_latency.h"

#include "analysis/core/statistics.h"
#include "analysis/diagnosis/host/tail_contrast.h"
#include "analysis/steps/repeated_ranges.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

constexpr int64_t kFewestInstances = 20;
constexpr size_t kFewestSlow = 2;
constexpr size_t kMostTails = 2;
/// Less is within what a busy machine's scheduler adds.
constexpr Nanos kLeastExcess = std::chrono::milliseconds(1);

struct Tail {
  std::vector<Range> slow = {};
  std::vector<Range> typical = {};
  Nanos limit{};
  Nanos median{};

  Nanos excess() const {
    return total_time(slow, [this](const Range& each) { return each.time.duration() - median; });
  }
};

std::vector<int64_t> durations_of(const std::vector<Range>& ranges) {
  return mapped(ranges, [](const Range& range) { return range.time.duration().count(); });
}

/// The first few of a process are its warm-up.
Tail split_instances(const Trace& trace, std::vector<Range> instances) {
  constexpr size_t kLongestWarmUp = 3;
  std::vector<int64_t> durations = durations_of(instances);
  const double median = quantile(durations, 0.5);
  const double upper = quantile(durations, 0.75);
  Tail tail{
      .limit = replay::to_nanos(std::max({2 * median, median + replay::length_of(kLeastExcess),
                                          upper + 3 * (upper - quantile(durations, 0.25))})),
      .median = replay::to_nanos(median)};
  sort_by(instances, [](const Range& range) { return range.time.start; });
  IdVector<ProcessId, size_t> typical_so_far(trace.processes.size());
  for (const Range& range : instances) {
    size_t& seen = typical_so_far[trace.process_id(range.thread)];
    if (range.time.duration() <= tail.limit) {
      tail.typical.push_back(range);
      ++seen;
    } else if (seen >= kLongestWarmUp) {
      tail.slow.push_back(range);
    }
  }
  return tail;
}

/// A host that runs ahead of its GPU has to wait for it now and then, as when it logs the loss
/// every tenth step. That time is the earlier instances' work.
void drop_catching_up(const Analysis& analysis, Tail& tail) {
  const Trace& trace = analysis.trace();
  IdVector<ThreadId, std::vector<Interval>> queued(trace.threads.size());
  for (const Range& range : tail.slow)
    queued[range.thread].push_back({range.time.start, Nanos::min()});
  for (const OpId op : trace.ops.ids()) {
    const CallId launch = analysis.launches()[op];
    if (launch == kNone<CallId>) continue;
    const Call& call = trace.calls[launch];
    const RangeId outer =
        analysis.range_index().outermost(analysis.range_index().innermost(call.thread, call.time));
    const ParentThreads& parents = analysis.attribution().parent_threads();
    const ThreadId lender = outer == kNone<RangeId> ? parents.of(launch) : parents.of(outer);
    std::vector<Interval>& later = queued[lender == kNone<ThreadId> ? call.thread : lender];
    const auto next = std::ranges::upper_bound(later, call.time.start, {}, &Interval::start);
    if (next != later.end()) next->end = std::max(next->end, trace.ops[op].time.end);
  }
  std::erase_if(tail.slow, [&](const Range& range) {
    const Nanos drained =
        std::ranges::lower_bound(queued[range.thread], range.time.start, {}, &Interval::start)->end;
    return range.time.end - std::max(drained, range.time.start) <= tail.limit;
  });
}

bool is_long(const Tail& tail) {
  const Nanos usual = tail.median * std::ssize(tail.typical);
  return tail.slow.size() >= kFewestSlow && tail.excess() >= usual / 20;
}

Finding describe_tail(const Analysis& analysis, const RepeatedRange& unit, const Tail& tail) {
  std::vector<int64_t> slow = durations_of(tail.slow);
  std::vector<int64_t> typical = durations_of(tail.typical);
  std::vector<int64_t> all = slow;
  append(all, typical);
  const auto at = [](std::vector<int64_t>& times, double fraction) {
    return static_cast<int64_t>(quantile(times, fraction));
  };
  const TailContrast contrast = contrast_instances(analysis, tail.slow, tail.typical);
  const Range worst =
      std::ranges::max(tail.slow, {}, [](auto& each) { return each.time.duration(); });
  Finding finding{
      .id = kTailLatencyId, .cost = tail.excess(), .region = unit.region, .example = worst.time};
  finding.metrics = {{"instances", all.size()},
                     {"slow_instances", slow.size()},
                     {"median_ns", tail.median.count()},
                     {"slow_median_ns", at(slow, 0.5)},
                     {"p99_ns", at(all, 0.99)},
                     {"max_ns", worst.time.duration().count()},
                     {"typical_p99_ns", at(typical, 0.99)}};
  const std::string name = printable(unit.name);
  const std::string comparison =
      fmt::format("{} of {} \"{}\" take about {}, against {}", with_separators(std::ssize(slow)),
                  with_separators(std::ssize(all)), name, human_duration(Nanos(at(slow, 0.5))),
                  human_duration(tail.median));
  finding.summary =
      fmt::format("{}{} ({}).", comparison,
                  contrast.cause.empty() ? "" : ", mostly for " + contrast.cause, finding.id);
  finding.evidence = comparison + " for a typical one. ";
  finding.evidence += contrast.differences.empty()
                          ? "Nothing that was recorded tells them from the rest."
                          : fmt::format("Each has {}.", join(contrast.differences, "; "));
  finding.advice =
      contrast.cause.empty()
          ? "Record with --python-sampling or --sample process-tree to see what they run."
          : "Take that work out of the range, or spread it over all instances.";
  finding.advice += fmt::format(" Any report shows them alone with --region {} --slowest {}.",
                                shell_quote(unit.name), slow.size());
  finding.remedy.action = "Making the slowest like the rest";
  finding.origin.lines = contrast.lines;
  return finding;
}

}  // namespace

std::vector<Finding> find_long_tails(const Analysis& analysis, Nanos from) {
  const Trace& trace = analysis.trace();
  const std::vector<RepeatedRange> units = find_repeated_ranges(analysis, kFewestInstances);
  const auto time_of = [&](const RepeatedRange& unit) {
    return analysis.regions().regions[unit.region].cpu_time;
  };
  std::vector<Finding> findings;
  for (const RepeatedRange& unit : units) {
    if (findings.size() == kMostTails || time_of(unit) < time_of(units.front()) / 10) continue;
    std::vector<Range> instances;
    for (const RangeId id : unit.instances) {
      if (const Range range = trace.ranges[id]; range.flags == 0 && range.time.start >= from)
        instances.push_back(range);
    }
    if (std::ssize(instances) < kFewestInstances) continue;
    Tail tail = split_instances(trace, std::move(instances));
    if (is_long(tail)) drop_catching_up(analysis, tail);
    if (is_long(tail)) findings.push_back(describe_tail(analysis, unit, tail));
  }
  return findings;
}

}  // namespace gpuprof::analysis
