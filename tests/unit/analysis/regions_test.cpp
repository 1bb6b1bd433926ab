#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "analysis/core/analysis.h"
#include "analysis/core/intervals.h"
#include "analysis/core/statistics.h"
#include "trace_builder.h"

namespace gpuprof::analysis {
namespace {

std::string path_of(const TraceBuilder& made, OpId op, RegionOptions options = {}) {
  const Analysis analysis(made.trace, options);
  return analysis.regions().path(analysis.regions().op_regions[op]);
}

TEST(Attribution, AHelperThreadInheritsFromTheWaitingCaller) {
  TraceBuilder made;
  made.range(1, "step", 0, 100);
  made.range(1, "backward", 10, 90);
  made.kernel(1, 11);
  made.range(2, "MulBackward, seq = 4", 20, 40);
  const OpId in_range = made.kernel(2, 25);
  const OpId bare = made.kernel(2, 50);
  EXPECT_EQ(path_of(made, in_range), "step > backward > MulBackward");
  EXPECT_EQ(path_of(made, bare), "step > backward");
  EXPECT_EQ(path_of(made, in_range, {.same_thread = true}), "MulBackward");
  EXPECT_EQ(path_of(made, bare, {.same_thread = true}), "");
}

TEST(Attribution, PeersWhoseRangesOverlapTakeNoneOfEachOthersWork) {
  TraceBuilder made;
  made.range(1, "first", 0, 100);
  made.range(2, "second", 20, 60);
  made.range(3, "third", 50, 150);
  const std::array ops = {made.kernel(1, 30), made.kernel(2, 55), made.kernel(3, 70)};
  EXPECT_EQ(path_of(made, ops[0]), "first");
  EXPECT_EQ(path_of(made, ops[1]), "second");
  EXPECT_EQ(path_of(made, ops[2]), "third");
}

TEST(Attribution, NothingIsInheritedFromTwoThreadsOrAnotherProcess) {
  TraceBuilder made;
  made.range(1, "a", 0, 100);
  made.range(2, "b", 0, 100);
  const OpId ambiguous = made.kernel(3, 50);
  const OpId foreign = made.kernel(101, 50);
  EXPECT_EQ(path_of(made, ambiguous), "");
  EXPECT_EQ(path_of(made, foreign), "");
}

TEST(Regions, TotalsIncludeChildrenAndNumberedNamesFold) {
  TraceBuilder made;
  for (const int step : {1, 2}) {
    made.range(1, "step " + std::to_string(step), step * 100, step * 100 + 90);
    made.range(1, "inner", step * 100 + 10, step * 100 + 50);
    made.kernel(1, step * 100 + 20, 7);
    made.kernel(1, step * 100 + 60, 3);
  }
  made.kernel(1, 900, 5);
  const Analysis analysis(made.trace, {.fold_numbered_names = true});
  const RegionTree& tree = analysis.regions();
  ASSERT_EQ(tree.regions.size(), 3U);
  const Region& step = tree.regions[tree.regions[kRootRegion].children.at(0)];
  EXPECT_EQ(tree.names[step.name], "step #");
  EXPECT_EQ(step.instances, 2);
  EXPECT_EQ(step.cpu_time, Nanos(180));
  EXPECT_EQ(step.total.kernel_time, Nanos(20));
  EXPECT_EQ(step.self.kernel_time, Nanos(6));
  EXPECT_EQ(tree.regions[kRootRegion].self.kernel_time, Nanos(5));
}

std::vector<RangeId> naive_enclosing(const Trace& trace, ThreadId thread, Interval time) {
  std::vector<RangeId> found;
  for (const RangeId id : trace.ranges.ids()) {
    if (trace.ranges[id].thread == thread && trace.ranges[id].time.contains(time))
      found.push_back(id);
  }
  std::stable_sort(found.begin(), found.end(), [&](RangeId a, RangeId b) {
    return outer_first(trace.ranges[a].time, trace.ranges[b].time);
  });
  return found;
}

/// The rule as docs/reports.md words it.
std::vector<RangeId> naive_ranges(const Trace& trace, const Call& launch) {
  const std::vector<RangeId> own = naive_enclosing(trace, launch.thread, launch.time);
  const Interval unit = own.empty() ? launch.time : trace.ranges[own.front()].time;
  std::vector<std::vector<RangeId>> offers;
  for (const ThreadId other : trace.threads.ids()) {
    const bool launches =
        std::any_of(trace.calls.begin(), trace.calls.end(), [&](const Call& call) {
          return call.thread == other && call.time.start < unit.end && call.time.end > unit.start;
        });
    const bool is_sibling = other != launch.thread &&
                            trace.threads[other].process == trace.threads[launch.thread].process;
    const std::vector<RangeId> around = naive_enclosing(trace, other, unit);
    if (is_sibling && !launches && !around.empty()) offers.push_back(around);
  }
  std::vector<RangeId> all = offers.size() == 1 ? offers.front() : std::vector<RangeId>();
  all.insert(all.end(), own.begin(), own.end());
  return all;
}

TEST(Attribution, AgreesWithANaiveVersionOnRandomTraces) {
  size_t inherited = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const auto some_thread = [&] { return std::array{1, 2, 3, 101}.at(below(4)); };
    TraceBuilder made;
    for (int i = below(20); i > 0; --i) {
      // Halving gives ranges that nest; anything else gives partial overlaps and ties.
      const int size = seed % 2 == 0 ? 64 >> below(5) : below(40);
      const int start = seed % 2 == 0 ? below(64 / size) * size : below(60);
      made.range(some_thread(), std::to_string(i), start, start + size);
    }
    for (int i = below(12); i > 0; --i) {
      const int start = below(64);
      made.kernel(some_thread(), between(start, start + 1 + below(3)), between(100, 101));
    }
    const Analysis analysis(made.trace);
    for (const OpId op : made.trace.ops.ids()) {
      const CallId launch = analysis.launches()[op];
      ASSERT_EQ(index_of(launch), index_of(op));
      const std::vector<RangeId> wanted = naive_ranges(made.trace, made.trace.calls[launch]);
      std::vector<RangeId> found;
      analysis.attribution().append_ranges(launch, found);
      ASSERT_EQ(found, wanted) << "seed " << seed;
      std::string path;
      for (const RangeId range : wanted)
        path.append(path.empty() ? "" : " > ")
            .append(made.trace.strings[made.trace.ranges[range].name]);
      ASSERT_EQ(analysis.regions().path(analysis.regions().op_regions[op]), path)
          << "seed " << seed;
      inherited += !wanted.empty() && made.trace.ranges[wanted.front()].thread !=
                                          made.trace.calls[launch].thread
                       ? 1
                       : 0;
    }
  }
  EXPECT_GT(inherited, 500U);
}

std::set<int64_t> ticks_of(const std::vector<Interval>& intervals) {
  std::set<int64_t> ticks;
  for (const Interval interval : intervals) {
    for (Nanos at = interval.start; at < interval.end; ++at) ticks.insert(at.count());
  }
  return ticks;
}

TEST(Intervals, AgreeWithSetsOfTicksOnRandomInput) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::array<std::vector<Interval>, 2> sides;
    for (size_t i = random() % 120; i > 0; --i) {
      const auto start = static_cast<int64_t>(random() % 300) - 100;
      sides.at(i % 2).push_back(between(start, start + static_cast<int64_t>(random() % 9)));
    }
    const IntervalSet a = union_of(sides[0]);
    const IntervalSet b = union_of(sides[1]);
    const std::set<int64_t> in_b = ticks_of(sides[1]);
    std::array<std::set<int64_t>, 2> outside_and_inside;
    for (const int64_t tick : ticks_of(sides[0]))
      outside_and_inside.at(in_b.count(tick)).insert(tick);
    ASSERT_EQ(total_length(a).count(), ticks_of(sides[0]).size());
    ASSERT_EQ(ticks_of(difference_of(a, b)), outside_and_inside[0]);
    ASSERT_EQ(ticks_of(intersection_of(a, b)), outside_and_inside[1]);
    ASSERT_EQ(total_length(intersection_of(a, b)).count(), outside_and_inside[1].size());
  }
}

TEST(Statistics, MatchNsys) {
  std::vector<int64_t> values = {100, 10, 31, 20};
  const Summary summary = summarize(values);
  EXPECT_EQ(summary.total, 161);
  EXPECT_EQ(summary.mean, 40.25);
  EXPECT_EQ(summary.median, 25.5);
  EXPECT_NEAR(summary.deviation, 40.7, 0.05);
  EXPECT_NEAR(quantile(values, 0.9), 79.3, 1e-9);
}

}  // namespace
}  // namespace gpuprof::analysis
