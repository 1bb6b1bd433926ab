// Each timeline is acted out by threads with a purpose, so whose work a kernel is is known.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "analysis/core/analysis.h"
#include "trace_builder.h"

namespace gpuprof::analysis {
namespace {

class Job : public testing::Test {
 protected:
  /// Launches a kernel that belongs under `path`.
  void launch(int tid, int64_t at, std::string path, uint32_t stream = 7) {
    wanted_.emplace_back(
        made_.kernel(tid, between(at, at + 1), between(at + 2, at + 3), "k", stream),
        std::move(path));
  }
  void check(const RegionOptions& options = {}) {
    const Analysis analysis(made_.trace, options.folded());
    for (const auto& [op, path] : wanted_)
      ASSERT_EQ(analysis.regions().path(analysis.regions().op_regions[op]), path)
          << "at " << made_.trace.ops[op].time.start.count();
    for (const Region& region : analysis.regions().regions)
      EXPECT_TRUE(region.depth < 0 || region.instances + region.replays > 0);
  }

  TraceBuilder made_;
  std::vector<std::pair<OpId, std::string>> wanted_;
};

constexpr int kTrainer = 1;

/// A training thread, autograd's, and four that have nothing to do with them.
class TrainingJob : public Job, public testing::WithParamInterface<unsigned> {
 protected:
  int64_t some(int64_t most) { return 2 + static_cast<int64_t>(random_() % most); }

  int64_t act_step(int step, int64_t now) {
    const int64_t start = now;
    for (const std::string phase : {"forward", "backward", "update"}) {
      const int64_t phase_start = now += some(20);
      const bool is_helped = phase == "backward";
      launch(kTrainer, now += some(9), "step # > " + phase);
      const int64_t waits_from = now + 2;
      for (int64_t i = some(8); i > 0; --i) {
        const bool has_range = is_helped && GetParam() % 2 == 0;
        now += some(40) + 2;
        if (has_range) made_.range(2, "MulBackward0", now - 1, now + 2);
        launch(is_helped ? 2 : kTrainer, now,
               "step # > " + phase + (has_range ? " > MulBackward0" : ""));
      }
      if (is_helped) made_.os_call(kTrainer, "pthread_cond_wait", between(waits_from, now + 3));
      made_.range(kTrainer, phase, phase_start, now += some(9) + 2);
    }
    made_.range(kTrainer, fmt::format("step {}", step), start, now += some(9));
    return now + some(50);
  }

  void act_loaders(int64_t end) {
    // As DALI's: it launches on its own stream, and waits within a range for room in its queue.
    for (int64_t now = 0, start = 0; start = now, now < end; now += some(30)) {
      launch(3, now += some(20), "augment", 13);
      const int64_t waits_from = now += 2;
      made_.os_call(3, "pthread_cond_wait",
                    between(waits_from, now += some(GetParam() % 3 == 0 ? 2000 : 30)));
      made_.range(3, "augment", start, now);
    }
    for (int64_t now = 0, start = 0; start = now, now < end; now += some(30)) {
      made_.range(4, "read_file", start, now += some(3000));
      made_.os_call(4, "futex", between(start, now));
    }
    // It copies the next batch on the trainer's own stream.
    for (int64_t now = 0, start = 0; start = now, now < end; now += some(900)) {
      made_.range(5, "prefetch", start, now += some(GetParam() % 5 == 0 ? 2000 : 9));
      wanted_.emplace_back(made_.copy(5, between(start, start + 1), between(now, now + 1), {}),
                           "prefetch");
    }
    // It normalises each batch on the trainer's stream, early in a range that spans whole phases.
    for (int64_t now = 0; GetParam() % 4 == 1 && now < end; now += 700) {
      made_.range(6, "next batch", now, now + 690);
      launch(6, now + 1, "next batch");
    }
  }

  std::mt19937 random_{GetParam()};
};

TEST_P(TrainingJob, AutogradInheritsAndLoadersNeitherLendNorBorrow) {
  int64_t now = 10;
  for (int step = 0; step < 6; ++step) now = act_step(step, now);
  act_loaders(now);
  check();
}
INSTANTIATE_TEST_SUITE_P(Seeds, TrainingJob, testing::Range(0U, 30U));

TEST_F(Job, SameThreadLendsNothing) {
  made_.range(1, "backward", 10, 90);
  launch(1, 11, "backward");
  launch(2, 50, "");
  check({.same_thread = true});
}

TEST_F(Job, AutogradHasAThreadForEachGpuThatTheTrainerNeverLaunchesOn) {
  made_.range(1, "forward", 0, 90);
  launch(1, 10, "forward");
  made_.range(1, "backward", 100, 900);
  for (const int tid : {2, 3}) {
    made_.gpu = tid - 1;
    made_.range(tid, "autograd::engine::evaluate_function", 200, 300);
    launch(tid, 210, "backward > autograd::engine::evaluate_function");
  }
  check();
}

TEST_F(Job, ATrainerOnAWorkerThreadPassesOnWhatItBorrows) {
  made_.range(1, "main", 0, 2000);
  launch(1, 5, "main");
  for (int64_t at = 100; at < 2000; at += 100) {
    made_.range(2, "forward", at, at + 30);
    launch(2, at + 10, "main > forward");
    made_.range(2, "backward", at + 40, at + 90);
    launch(3, at + 50, "main > backward");
  }
  check();
}

TEST_F(Job, ALoaderThatIsOlderAndBusierThanTheTrainerTakesNothing) {
  for (int64_t at = 0; at < 1000; at += 100) {
    made_.range(1, "decode", at, at + 95);
    for (const int64_t offset : {2, 6, 10, 14}) launch(1, at + offset, "decode", 13);
    made_.range(2, "step", at + 1, at + 90);
    launch(2, at + 8, "step");
    made_.range(3, "MulBackward0", at + 50, at + 60);
    launch(3, at + 52, "step > MulBackward0");
  }
  check();
}

TEST_F(Job, NorDoesALoaderOnTheTrainersStreamWhenTheFirstThreadOnlyCopies) {
  made_.copy(1, between(0, 1), between(2, 3), {});
  for (int64_t at = 100; at < 1000; at += 100) {
    made_.range(3, "load", at, at + 99);
    launch(3, at + 1, "load");
    made_.range(2, "step", at + 5, at + 95);
    for (int64_t offset = 10; offset < 90; offset += 10) launch(2, at + offset, "step");
  }
  check();
}

TEST_F(Job, AWorkerForEachGpuIsStartedWithinOneRange) {
  int tid = 2;
  for (int64_t at = 0; at < 300; at += 100) {
    made_.range(1, "forward", at, at + 90);
    made_.gpu = 0;
    launch(1, at + 5, "forward");
    for (made_.gpu = 0; made_.gpu < 4; ++made_.gpu, ++tid) {
      launch(tid, at + 20, "forward");
      launch(tid, at + 40, "forward");
    }
  }
  check();
}

TEST_F(Job, AThreadThatWaitsForTheGpuIsNotStandingBy) {
  for (int64_t at = 0; at < 10'000'000; at += 1'000'000) {
    launch(1, at, "");
    made_.range(1, "log", at + 100, at + 900'000);
    made_.call(1, "cudaStreamSynchronize", between(at + 200, at + 800'000));
    launch(2, at + 5000, "", 21);
  }
  check();
}

TEST_F(Job, ATrainerThatWaitsForItsLoaderLendsItNothing) {
  for (int64_t at = 0; at < 1000; at += 100) {
    made_.range(1, "step", at, at + 95);
    made_.os_call(1, "sem_timedwait", between(at + 1, at + 50));
    launch(1, at + 60, "step");
    made_.range(2, "decode", at + 5, at + 45);
    launch(2, at + 10, "decode", 13);
  }
  check();
}

TEST_F(Job, ACallerThatPollsItsWorkerStillWaitsForIt) {
  made_.range(1, "request", 0, 1000);
  for (int64_t at = 0; at < 1000; at += 100) {
    made_.os_call(1, "pthread_cond_timedwait", between(at + 1, at + 98));
    launch(2, at + 50, "request");
  }
  check();
}

TEST_F(Job, WorkersBelongToTheThreadThatJoinsThem) {
  made_.range(1, "solve", 0, 1000);
  made_.os_call(1, "pthread_join", between(21, 990));
  made_.range(2, "part", 20, 900);
  launch(2, 100, "solve > part", 20);
  launch(3, 200, "solve", 21);
  launch(101, 300, "");
  check();
}

TEST_F(Job, AThreadThatSleepsOrReadsWaitsForNobody) {
  made_.range(1, "watch", 0, 1000);
  made_.os_call(1, "read", between(0, 300));
  made_.os_call(1, "nanosleep", between(300, 1000));
  launch(2, 100, "");
  launch(2, 500, "");
  check();
}

TEST_F(Job, ASequenceNumberTellsWhichOfTwoTrainersItIs) {
  for (const int tid : {1, 2}) {
    made_.range(tid, tid == 1 ? "first" : "second", 0, 1000);
    made_.range(tid, fmt::format("aten::mul, seq = {}, op_id = 9", 40 + tid), 10, 20);
    launch(tid, 12, tid == 1 ? "first > aten::mul" : "second > aten::mul");
  }
  made_.range(3, "MulBackward0, seq = 42, op_id = 11", 100, 120);
  launch(3, 105, "second > MulBackward0");
  launch(4, 200, "");
  check();
}

TEST_F(Job, AFlowLinksAHelperThatHasItsOwnStream) {
  made_.range(1, "step", 0, 1000);
  launch(1, 10, "step");
  made_.range(2, "grad", 100, 200);
  launch(2, 110, "step > grad", 9);
  const Flow flow{between(10, 100), made_.thread(1), made_.thread(2)};
  made_.trace.table(kFlow).add(&flow);
  check();
}

TEST_F(Job, PeersOnOneStreamKeepTheirOwnWork) {
  made_.range(1, "serve", 0, 10'000);
  for (int64_t at = 0; at < 10'000; at += 100) {
    made_.range(2, "other model", at + 10, at + 60);
    launch(2, at + 20, "other model");
    launch(1, at + (at % 200 == 0 ? 40 : 80), "serve");
  }
  check();
}

TEST_F(Job, AThreadWithNoRangesAndItsOwnStreamBorrowsOnlyIfTheLenderStandsBy) {
  for (int64_t at = 0; at < 1000; at += 100) {
    made_.range(1, "compute", at, at + 40);
    launch(1, at + 5, "compute");
    made_.range(1, "exchange", at + 50, at + 90);
    launch(2, at + 60, "exchange", 20);
    launch(3, at + (at % 200 == 0 ? 20 : 70), "", 21);
  }
  check();
}

TEST_F(Job, RangesThatOverlapInPartAreSiblings) {
  for (int i = 0; i < 20; ++i) {
    made_.range(1, fmt::format("request {}", i), 100 * i, 100 * i + 550, NvtxType::kStartEnd);
    made_.range(1, "batch", 100 * i + 10, 100 * i + 20);
    launch(1, 100 * i + 12, "request # > batch");
    launch(1, 100 * i + 70, "request #");
  }
  check();
}

TEST_F(Job, AnAsynchronousRangeTakesNothingFromTheStack) {
  made_.range(1, "step", 0, 100);
  made_.range(1, "save", 10, 300, NvtxType::kStartEnd);
  made_.range(1, "forward", 20, 60);
  launch(1, 30, "step > forward");
  launch(1, 80, "step");
  launch(1, 200, "save");
  check();
}

TEST_F(Job, AMissingPopIsNamedAndItsStepsAreSiblings) {
  constexpr int64_t kSteps = 2000;
  for (int64_t i = 0; i < kSteps; ++i) {
    made_.range(1, fmt::format("step {}", i), 100 * i, 100 * kSteps);
    made_.range(1, "forward", 100 * i + 10, 100 * i + 50);
    launch(1, 100 * i + 20, "step # > forward");
  }
  check();
  EXPECT_THAT(Analysis(made_.trace).health().at(0).message,
              testing::HasSubstr("2,000 of them are \"step #\""));
}

TEST_F(Job, TheTreeIsNoDeeperThanTheLimit) {
  for (int64_t i = 0; i < 2000; ++i) made_.range(1, fmt::format("f{}", i), i, 5000 - i);
  const Analysis analysis(made_.trace);
  EXPECT_EQ(std::ranges::max(analysis.regions().regions, {}, &Region::depth).depth, 511);
}

}  // namespace
}  // namespace gpuprof::analysis
