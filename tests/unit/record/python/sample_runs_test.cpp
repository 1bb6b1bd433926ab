#include "record/python/sample_runs.h"

#include <gmock/gmock.h>

#include "record/python/python_stacks.h"
#include "spooled_run.h"

namespace gpuprof::record {
namespace {

class PythonRuns : public testing::Test {
 protected:
  /// `threads` has a letter for each thread's stack, or a space if it has none.
  void sample(int64_t time, std::string_view threads, uint32_t process = 1) {
    constexpr int64_t kReach = 100;
    std::vector<SampleRun> samples;
    for (int32_t tid = 0; const char name : threads) {
      auto& stack = stacks_[name];
      if (!stack) stack = std::make_shared<const std::string>(1, name);
      if (name != ' ') samples.push_back({{process, tid}, PythonState::kRunning, stack});
      ++tid;
    }
    runs_.add(process, time, kReach, samples);
  }

  TextRows take(int64_t until, bool cuts_all = true) {
    return mapped(runs_.take(until, cuts_all), [](const SampleRun& run) {
      return fmt::format("{} {}-{}", *run.stack, run.start, run.end);
    });
  }

 private:
  SampleRuns runs_;
  std::map<char, std::shared_ptr<const std::string>> stacks_;
};

TEST_F(PythonRuns, AChangeLiesHalfwayBetweenSamples) {
  sample(10, "a ");
  sample(20, "ax");
  sample(25, "p", 2);
  sample(40, "b ");
  sample(50, "b ");
  EXPECT_THAT(take(99), testing::UnorderedElementsAre("a 10-30", "x 15-30", "b 30-50"));
}

TEST_F(PythonRuns, TimeFarFromAnySampleIsLeftEmpty) {
  for (const int64_t time : {10, 20, 1000, 1010}) sample(time, "a");
  EXPECT_EQ(take(2000), (TextRows{"a 10-120", "a 1000-1010"}));
}

TEST_F(PythonRuns, EachMomentIsHandedOverOnce) {
  sample(10, "a");
  sample(30, "b");
  sample(50, "b");
  EXPECT_EQ(take(15, false), TextRows{});
  EXPECT_EQ(take(15), TextRows{"a 10-15"});
  EXPECT_EQ(take(40, false), TextRows{"a 15-20"});
  EXPECT_EQ(take(40), TextRows{"b 20-40"});
  EXPECT_EQ(take(60), TextRows{"b 40-50"});
}

TEST(PythonBacktraces, KeepTheirFramesOnceAcrossARecovery) {
  SpooledRun run;
  const uint32_t name = index_of(run.define("read"));
  const auto add = [&](int64_t time, std::initializer_list<std::string_view> functions) {
    std::string text;
    for (const std::string_view function : functions) {
      spool::append_bytes(text, cpython::FrameHead{3, static_cast<uint16_t>(function.size()), 4});
      text.append(function).append("a.py");
    }
    run.events.write(spool::RecordType::kPythonBacktrace,
                     cpython::BacktraceRecord{{}, name, {run.at(time), run.at(time + 1)}}, text);
  };
  run.add_edge(0);
  add(10, {"main", "load"});
  run.recorder->drain(false);
  run.kill_and_recover();
  add(20, {"main", "load"});
  add(30, {"main"});
  run.add_edge(100);
  const std::string path = run.finish();
  EXPECT_EQ(ask(path,
                "SELECT start, name, function, file, line FROM python_backtraces JOIN "
                "python_frames USING (stack) ORDER BY start, depth"),
            (TextRows{"10 read load a.py 3", "10 read main a.py 3", "20 read load a.py 3",
                      "20 read main a.py 3", "30 read main a.py 3"}));
  EXPECT_EQ(ask(path, "SELECT count(*) FROM python_frames"), TextRows{"3"});
}

}  // namespace
}  // namespace gpuprof::record
