#include "analysis/diagnosis/host/tail_latency.h"

#include "analysis/core/statistics.h"
#include "analysis/diagnosis/host/tail_causes.h"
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
  bool has_slow_warm_up = false;

  Nanos excess_of(const Range& range) const { return range.time.duration() - median; }
  Nanos excess() const {
    return total_time(slow, [this](const Range& each) { return excess_of(each); });
  }
};

std::vector<int64_t> durations_of(const std::vector<Range>& ranges) {
  return mapped(ranges, [](const Range& range) { return range.time.duration().count(); });
}

/// Those before `from`, and the first few of a process, are its warm-up.
Tail split_instances(const Trace& trace, std::vector<Range> instances, Nanos from) {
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
    } else if (seen >= kLongestWarmUp && range.time.start >= from) {
      tail.slow.push_back(range);
    } else {
      tail.has_slow_warm_up = true;
    }
  }
  return tail;
}

/// If "layer 23" is slow each time, it is another kind of work than "layer 22", and no tail.
void drop_other_kinds(Tail& tail) {
  DenseMap<StringId, std::array<size_t, 2>> counts;
  for (const Range& range : tail.slow) ++counts[range.name][0];
  for (const Range& range : tail.typical) ++counts[range.name][1];
  std::erase_if(tail.slow, [&](const Range& range) {
    const auto [slow, typical] = counts[range.name];
    return slow > 1 && slow > typical;
  });
}

/// Beside a few that are far slower, many that are a little slow are a busy machine's noise.
void drop_noise(Tail& tail) {
  if (tail.slow.size() <= kFewestSlow) return;
  std::vector<Nanos> excesses =
      mapped(tail.slow, [&](const Range& each) { return tail.excess_of(each); });
  std::ranges::sort(excesses, std::greater());
  // The instances down to this one have half of the excess.
  size_t middle = 0;
  for (Nanos rest = tail.excess() / 2;
       (rest -= excesses[middle]) > Nanos(0) && middle + 1 < excesses.size();)
    ++middle;
  const Nanos least = excesses[std::max(middle, kFewestSlow - 1)] / 5;
  std::erase_if(tail.slow, [&](const Range& range) { return tail.excess_of(range) < least; });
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

std::string advice_on_tail(const std::vector<TailCause>& causes, bool has_samples) {
  if (causes.empty())
    return has_samples
               ? "Put NVTX ranges around its parts, and record with --cpuctxsw process-tree to see "
                 "whether it lacks a CPU."
               : "Record with --python-sampling or --sample process-tree to see what they run.";
  switch (causes.front().kind) {
    case TailCause::kCollection:
      return "Call gc.freeze() after setting up, or collect between requests.";
    case TailCause::kGil: return "Move the other threads' Python code to another process.";
    case TailCause::kSuspended:
      return "Put NVTX ranges around what it awaits, to see which is slow.";
    case TailCause::kKernel: return "Look at what differs in their input, such as its size.";
    case TailCause::kPreemption: return "Give the job more cores, or run fewer threads.";
    default:
      return "Move that work out of the range, or spread it over all instances. If it is a wait "
             "for a lock, shorten what holds the lock.";
  }
}

/// "6 spend about 50.1 ms more in reload (server.py:12)"
std::string describe_cause(const TailCause& cause) {
  return fmt::format("{} spend{} about {} more {}", cause.count, cause.count == 1 ? "s" : "",
                     human_duration(cause.excess), cause.text);
}

Finding describe_tail(const Analysis& analysis, const RepeatedRange& unit, const Tail& tail) {
  std::vector<int64_t> slow = durations_of(tail.slow);
  std::vector<int64_t> all = durations_of(tail.typical);
  append(all, slow);
  const auto at = [](std::vector<int64_t>& times, double fraction) {
    return static_cast<int64_t>(quantile(times, fraction));
  };
  const std::vector<TailCause> causes =
      find_tail_causes(analysis, tail.slow, tail.typical, tail.median);
  const Range worst =
      std::ranges::max(tail.slow, {}, [](auto& each) { return each.time.duration(); });
  Finding finding{
      .id = kTailLatencyId, .cost = tail.excess(), .region = unit.region, .example = worst.time};
  finding.metrics = {{"instances", unit.instances.size()},
                     {"slow_instances", slow.size()},
                     {"median_ns", tail.median.count()},
                     {"slow_median_ns", at(slow, 0.5)},
                     {"p99_ns", at(all, 0.99)},
                     {"max_ns", worst.time.duration().count()}};
  const std::string comparison =
      fmt::format("{} of {} \"{}\" take about {}, against {}", with_separators(std::ssize(slow)),
                  with_separators(std::ssize(unit.instances)), printable(unit.name),
                  human_duration(Nanos(at(slow, 0.5))), human_duration(tail.median));
  const std::string reasons = join(mapped(causes, describe_cause), "; ");
  finding.summary =
      fmt::format("{}{}{} ({}).", comparison, causes.empty() ? "" : ": ", reasons, finding.id);
  finding.evidence = comparison + " for a typical one. " +
                     (causes.empty() ? "Nothing that was recorded tells them from the rest."
                                     : "Of those, " + reasons + ".");
  finding.advice = fmt::format(
      "{} Any report shows them alone with --region {} --slowest {}{}.",
      advice_on_tail(causes, analysis.python().has_time() || !analysis.trace().cpu_samples.empty()),
      shell_quote(unit.name), slow.size(),
      tail.has_slow_warm_up ? fmt::format(" --from {}ns", tail.slow.front().time.start.count())
                            : "");
  finding.remedy.action = "Making the slowest like the rest";
  for (const TailCause& cause : causes) {
    if (cause.frame) finding.origin.lines.push_back({*cause.frame, cause.share});
    if (cause.kind != TailCause::kGil) continue;
    std::set<ThreadId> waiters;
    for (const Range& range : tail.slow) waiters.insert(range.thread);
    finding.origin.awaited = lines_meanwhile(
        analysis, waiters, union_of(mapped(tail.slow, [](auto& each) { return each.time; })), true);
  }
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
      if (const Range range = trace.ranges[id]; range.flags == 0) instances.push_back(range);
    }
    if (std::ssize(instances) < kFewestInstances) continue;
    Tail tail = split_instances(trace, std::move(instances), from);
    if (!is_long(tail)) continue;
    drop_other_kinds(tail);
    drop_catching_up(analysis, tail);
    drop_noise(tail);
    if (is_long(tail)) findings.push_back(describe_tail(analysis, unit, tail));
  }
  return findings;
}

}  // namespace gpuprof::analysis
