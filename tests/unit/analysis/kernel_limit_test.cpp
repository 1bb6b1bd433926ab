#include "analysis/kernels/kernel_limit.h"

#include <gtest/gtest.h>

#include "analysis/kernels/counter_join.h"
#include "model/identities.h"

namespace gpuprof::analysis {
namespace {

KernelCounters counters_with(double blocks, double memory_percent, double seconds) {
  return {.file = "c.csv",
          .name = "k",
          .gpu = {},
          .metrics = {{"launch__grid_size", blocks},
                      {"launch__block_size", 32},
                      {"gpu__time_duration.sum", seconds},
                      {"sm__throughput.avg.pct_of_peak_sustained_elapsed", 10},
                      {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
                       memory_percent}}};
}

TEST(KernelLimit, IsThatOfTheSizeWithTheMostTimeInTheTrace) {
  Trace trace;
  trace.recordings.add({});
  Identities ids(trace);
  Kernel kernel;
  kernel.stream = ids.stream({.process = ids.process(1, 1), .gpu = ids.gpu(0)});
  kernel.name = trace.strings.intern("k");
  kernel.block = {32, 1, 1};
  for (const uint32_t blocks : {1000, 8, 8, 8}) {
    kernel.grid = {blocks, 1, 1};
    kernel.time = {Nanos(0), Nanos(blocks == 8 ? 50 : 100)};
    trace.add_op(OpKind::kKernel, kernel);
  }
  EXPECT_FALSE(limit_from_counters(trace, kernel.name));

  join_counters(trace, {counters_with(1000, 90, 2), counters_with(8, 20, 1)});
  KernelLimit limit = limit_from_counters(trace, kernel.name).value_or(KernelLimit());
  EXPECT_EQ(limit.bound, KernelBound::kLatency);
  EXPECT_DOUBLE_EQ(limit.useful_fraction, 0.2);
  EXPECT_FALSE(limit_from_counters(trace, trace.strings.intern("other")));

  join_counters(trace, {counters_with(1000, 90, 2)});
  limit = limit_from_counters(trace, kernel.name).value_or(KernelLimit());
  EXPECT_EQ(limit.bound, KernelBound::kBandwidth);
  EXPECT_NE(limit.evidence.find("launches of other sizes"), std::string::npos);
}

}  // namespace
}  // namespace gpuprof::analysis
