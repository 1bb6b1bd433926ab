#include "output/timeline/timeline.h"

#include <gtest/gtest.h>

#include <random>

#include "output/timeline/formats.h"
#include "trace_builder.h"

namespace gpuprof::output {
namespace {

TEST(Timeline, NoTwoSlicesOfATrackOverlapInPart) {
  std::mt19937 random(5);
  TraceBuilder made;
  for (int i = 0; i < 400; ++i) {
    const auto start = static_cast<int64_t>(random() % 2000) - 50;
    const auto length = static_cast<int64_t>(random() % 90);
    made.range(1 + i % 2, "r", start, start + length,
               i % 5 == 0 ? NvtxType::kStartEnd : NvtxType::kPushPop);
    made.kernel(1 + i % 3, start + length / 2, length);
  }
  const Timeline timeline = build_timeline(Analysis(made.trace));
  size_t events = 0;
  std::vector<Slice> slices;
  for (const SliceRow& row : timeline.rows) append(slices, row);
  for (const Slice& a : slices) {
    events += a.is_projected() ? 0 : 1;
    ASSERT_GE(a.time.start + timeline.shift, Nanos(0));
    for (const Slice* b = slices.data(); b != &a; ++b) {
      ASSERT_TRUE(a.track != b->track || b->time.end <= a.time.start || b->time.contains(a.time));
    }
  }
  EXPECT_EQ(events, 1200U);
}

TEST(ChromeJson, AWholeNumberOfMicrosecondsHasNoFraction) {
  std::string text;
  append_microseconds(text, Nanos(84'218'852'670'093'000));
  EXPECT_EQ(text, "84218852670093");
}

TEST(ChromeJson, TimesSurviveAViewerThatTruncates) {
  std::mt19937_64 random(6);
  for (int i = 0; i < 100000; ++i) {
    const auto time = static_cast<int64_t>(random() >> (22 + i % 40));
    std::string text;
    append_microseconds(text, Nanos(time));
    ASSERT_EQ(static_cast<int64_t>(std::stod(text) * 1000), time) << text;
    ASSERT_EQ(std::llround(std::stod(text) * 1000), time) << text;
  }
}

}  // namespace
}  // namespace gpuprof::output
