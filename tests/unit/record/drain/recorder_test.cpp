#include <gtest/gtest.h>

#include "spooled_run.h"

namespace gpuprof::record {
namespace {

using enum spool::RecordType;

class Recorded : public testing::Test {
 protected:
  void call(int64_t start, int64_t end, uint64_t id, CallClass type = CallClass::kRuntime) {
    run.events.write(spool::event_record<kCudaCall>(Call{{run.at(start), run.at(end)},
                                                         Correlation{id},
                                                         id_at<ThreadId>(SpooledRun::kTid),
                                                         name,
                                                         0,
                                                         type}));
  }
  void kernel(int64_t start, int64_t end, uint64_t id) {
    run.events.write(spool::event_record<kKernel>(
        Kernel{{{run.at(start), run.at(end)}, Correlation{id}, {}, name}, name, name}));
  }
  void range(int64_t start, int64_t end) {
    run.add_nvtx(kPush, start, "r");
    run.add_nvtx(kPop, end);
  }
  void window(int64_t start, int64_t end) {
    run.add_edge(start);
    run.add_edge(end);
  }

  SpooledRun run;
  StringId name = run.define("name");
};

TEST_F(Recorded, ARangeAcrossTwoWindowsIsClippedToEach) {
  window(100, 200);
  window(300, 450);
  range(150, 400);
  EXPECT_EQ(ask(run.finish(1), "SELECT start, end FROM ranges"), TextRows{"50 100"});
  EXPECT_EQ(ask(run.finish(2), "SELECT start, end FROM ranges"), TextRows{"0 100"});
}

TEST_F(Recorded, WorkAfterAWindowIsKeptOnlyIfItWasLaunchedWithin) {
  window(100, 200);
  kernel(500, 600, 1);
  kernel(600, 700, 2);
  call(150, 160, 1);
  call(250, 260, 2);
  EXPECT_EQ(ask(run.finish(), "SELECT start, correlation FROM kernels"), TextRows{"400 1"});
}

TEST_F(Recorded, ADriverCallIsKeptUnlessARuntimeCallMadeIt) {
  window(0, 100);
  call(11, 12, 1, CallClass::kDriver);
  call(10, 20, 1);
  call(30, 40, 2, CallClass::kDriver);
  EXPECT_EQ(ask(run.finish(), "SELECT start FROM calls ORDER BY start"), (TextRows{"10", "30"}));
}

TEST_F(Recorded, EveryEventIsKeptOnceAcrossADeathOfTheRecorder) {
  run.add_edge(0);
  range(1, 2);
  run.add_nvtx(kPush, 3, "open at the checkpoint");
  run.recorder->drain(false);
  run.add_nvtx(kPop, 4);
  run.recorder->drain(false);
  run.kill_and_recover();
  range(5, 6);
  run.add_edge(10);
  EXPECT_EQ(ask(run.finish(), "SELECT start, end FROM ranges ORDER BY start"),
            (TextRows{"1 2", "3 4", "5 6"}));
}

TEST_F(Recorded, ARecordOfNoKindOrTooShortIsCounted) {
  window(0, 100);
  const Interval time{run.at(1), run.at(2)};
  run.events.write(kEvent, spool::TimedRecord{{}, kKinds.size(), time});
  run.events.write(kEvent, spool::TimedRecord{{}, number_of(kKernel), time});
  kernel(3, 4, 1);
  const std::string trace = run.finish();
  EXPECT_EQ(ask(trace, "SELECT code, count FROM GPUPROF_DIAGNOSTICS WHERE severity = 'loss'"),
            TextRows{"damaged 2"});
  EXPECT_EQ(ask(trace, "SELECT start FROM kernels"), TextRows{"3"});
}

}  // namespace
}  // namespace gpuprof::record
