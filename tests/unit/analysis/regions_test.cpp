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

TEST(RangeIndex, FindsTheRangesThatALookAtEachFinds) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    TraceBuilder made;
    const ThreadId thread = made.thread(1);
    for (int i = below(400); i > 0; --i) {
      // Halving gives ranges that nest; anything else gives partial overlaps and ties.
      const int size = seed % 2 == 0 ? 512 >> below(9) : below(1 + below(400));
      const int start = seed % 2 == 0 ? below(512 / size) * size : below(500);
      made.range(1, "r", start, start + size);
    }
    const RangeIndex index(made.trace);
    for (int start = 0; start < 600; start += 7) {
      const Interval time = between(start, start + below(4));
      const std::vector<RangeId> wanted = naive_enclosing(made.trace, thread, time);
      std::vector<RangeId> found;
      index.append_enclosing(thread, time, found);
      ASSERT_EQ(found, wanted) << "seed " << seed;
      ASSERT_EQ(index.innermost(thread, time), wanted.empty() ? kNone<RangeId> : wanted.back());
    }
  }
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
    const Coverage coverage(b);
    for (const Interval time : sides[0]) {
      const auto covered =
          std::distance(in_b.lower_bound(time.start.count()), in_b.lower_bound(time.end.count()));
      ASSERT_EQ(coverage.within(time).count(), covered);
      ASSERT_EQ(overlap(b, time).count(), covered);
    }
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
