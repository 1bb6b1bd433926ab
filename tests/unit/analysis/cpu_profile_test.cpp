#include "analysis/cpu/cpu_profile.h"

#include <gtest/gtest.h>

#include <random>

#include "analysis/cpu/thread_times.h"
#include "analysis/selection/selection.h"
#include "trace_builder.h"

namespace gpuprof::analysis {
namespace {

std::vector<std::string> names_on_only_path(const Trace& trace) {
  const CpuProfile profile = profile_cpu(trace, trace.cpu_samples);
  std::vector<std::string> names;
  for (const FunctionId id : profile.paths.at(0).functions)
    names.push_back(profile.functions[id].name);
  return names;
}

TEST(CpuProfile, ANullReturnAddressIsNoCallerAndAnEmptyNameIsUnresolved) {
  TraceBuilder made;
  made.sample(1, 0, {"[Broken]", "0x0@?", "f", "@/lib/a.so", "0x1@/lib/a.so", "0x2@/lib/b.so"});
  EXPECT_EQ(names_on_only_path(made.trace),
            (std::vector<std::string>{"[b.so]", "[a.so]", "f", "[Broken]"}));
}

TEST(CpuProfile, FunctionsOfOneNameInTwoModulesStayApart) {
  TraceBuilder made;
  made.sample(1, 0, {"init@/lib/a.so"});
  made.sample(1, 1, {"init@/lib/b.so"});
  EXPECT_EQ(flat_profile(profile_cpu(made.trace, made.trace.cpu_samples)).size(), 2);
}

TEST(IdleSelection, AgreesWithACountOfEveryNanosecond) {
  constexpr int64_t kEnd = 300;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    TraceBuilder made;
    std::vector<char> is_busy(kEnd);
    const auto run = [&](int64_t start, int64_t length) {
      made.kernel(1, between(start, start), between(start, start + length));
      std::fill_n(is_busy.begin() + start, length, 1);
    };
    run(0, 1);
    run(kEnd - 1, 1);
    for (int i = 0; i < 20; ++i)
      run(static_cast<int64_t>(random() % (kEnd - 20)), static_cast<int64_t>(1 + random() % 15));
    for (int64_t at = -10; at < kEnd + 10; ++at) {
      const CpuSample sample{between(at, at), made.thread(1)};
      made.trace.table(kCpuSample).add(&sample);
    }
    const ContextSwitch running{between(-10, kEnd + 10), made.thread(1), 0, 1};
    made.trace.table(kContextSwitch).add(&running);

    Selection selection;
    selection.while_gpu_idle = true;
    const Trace kept = select(Analysis(made.trace), selection);
    const int64_t idle = std::ranges::count(is_busy, 0);
    EXPECT_EQ(std::ssize(kept.cpu_samples), idle);
    EXPECT_EQ(total_thread_times(kept.thread_spans).at(0).states.total(), Nanos(idle));
  }
}

}  // namespace
}  // namespace gpuprof::analysis
