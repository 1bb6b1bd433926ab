#include "analysis/diagnosis/diagnosis.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "analysis/ncu/hot_kernels.h"
#include "base/text/text.h"
#include "trace_builder.h"

namespace gpuprof::analysis {
namespace {

using namespace std::chrono_literals;

Interval micros(int64_t start, int64_t end) { return between(start * 1000, end * 1000); }

/// Times are in microseconds.
class Findings : public testing::Test {
 protected:
  /// A kernel whose launch returns just as it starts.
  void run(int64_t start, int64_t length, std::string_view name = "k", int tid = 1) {
    made_.kernel(tid, micros(start - 5, start), micros(start, start + length), name);
  }
  /// One that was launched long before.
  void queued(int64_t start, int64_t length, std::string_view name = "k", int tid = 1) {
    made_.kernel(tid, between(launches_, launches_ + 1), micros(start, start + length), name);
    launches_ += 2;
  }
  void upload(int64_t start, int64_t length, MemoryKind from, uint32_t stream = 7) {
    made_.copy(1, between(launches_, launches_ + 1), micros(start, start + length),
               {{}, 1 << 20, CopyKind::kHostToDevice, from, MemoryKind::kDevice}, stream);
    launches_ += 2;
  }
  void range(std::string_view name, int64_t start, int64_t end, int tid = 1) {
    made_.range(tid, name, start * 1000, end * 1000);
  }

  const Diagnosis& diagnosis() {
    if (!analysis_)
      diagnosis_ = diagnose(analysis_.emplace(made_.trace, RegionOptions{false, true}));
    return diagnosis_;
  }
  /// The one kernel of these timelines is often most of their time, which is not what they test.
  std::string ids() {
    std::vector<std::string> found;
    for (const Finding& finding : diagnosis().findings) {
      if (finding.id != "slow-kernel") found.emplace_back(finding.id);
    }
    return join(found, " ");
  }
  const Finding& first() { return diagnosis().findings.at(0); }
  std::string place() {
    const RegionId region = first().region;
    return analysis_->regions().path(region);
  }
  int64_t metric(std::string_view name) {
    for (const auto& [key, value] : first().metrics) {
      if (key == name) return value;
    }
    return -1;
  }
  Nanos idle(IdleCause cause) {
    return diagnosis().gpus.at(0).idle_by_cause.at(static_cast<size_t>(cause));
  }

  TraceBuilder made_;
  int64_t launches_ = 0;
  std::optional<Analysis> analysis_;
  Diagnosis diagnosis_;
};

TEST_F(Findings, NoWorkHasNone) {
  range("alone", 0, 100);
  EXPECT_EQ(ids(), "");
  EXPECT_TRUE(diagnosis().gpus.empty());
}

TEST_F(Findings, ShortKernelsWithGapsAreLaunchBound) {
  range("loop", 0, 3000);
  for (int i = 0; i < 101; ++i) run(100 + 20 * i, 4);
  ASSERT_EQ(ids(), "launch-bound");
  EXPECT_EQ(first().cost, 1600us);
  EXPECT_EQ(place(), "loop");
}

TEST_F(Findings, LongKernelsWithTheSameGapsAreNot) {
  for (int i = 0; i < 101; ++i) run(100 + 1016 * i, 1000);
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, StarvationIsBlamedOnThePhaseThatLaunchesNothing) {
  range("epoch", 0, 200'000);
  for (int i = 0; i < 11; ++i) {
    const int64_t at = 10'000 * i;
    range("load", at + 1000, at + 9000);
    range("decode", at + 1001, at + 8999);
    made_.os_call(1, "read", micros(at + 2000, at + 8000));
    range("step " + std::to_string(i), at + 9000, at + 9100);
    run(at + 9005, 1995);
  }
  ASSERT_EQ(ids(), "cpu-bound");
  EXPECT_EQ(first().cost, 80ms);
  EXPECT_EQ(place(), "epoch > load");
  EXPECT_EQ(idle(IdleCause::kHostWait), 60ms);
  EXPECT_TRUE(contains(first().evidence, "read (60.0 ms)"));
  const Steps& steps = diagnosis().steps.value();
  EXPECT_EQ(steps.region, "step #");
  EXPECT_EQ(steps.times.size(), 11);
  EXPECT_EQ(steps.period.median, 10e6);
}

TEST_F(Findings, HostWorkThatFeedsAnUploadIsInputWhateverItsName) {
  for (int64_t at = 0; at < 100'000; at += 10'000) {
    range("fetch", at, at + 8000);
    made_.copy(1, micros(at + 8000, at + 8005), micros(at + 8005, at + 8100),
               {{}, 1 << 20, CopyKind::kHostToDevice, MemoryKind::kPinned, MemoryKind::kDevice});
    run(at + 8100, 1900);
  }
  EXPECT_TRUE(contains(first().advice, "loader workers")) << first().advice;
}

TEST_F(Findings, HostWorkThatFeedsNoneIsNotWhateverItsName) {
  for (int64_t at = 0; at < 100'000; at += 10'000) {
    range("DataParallel.forward", at, at + 8000);
    run(at + 8100, 1900);
  }
  EXPECT_EQ(place(), "DataParallel.forward");
  EXPECT_FALSE(contains(first().advice, "loader")) << first().advice;
}

TEST_F(Findings, HostWorkBehindABusyGpuIsFree) {
  for (int i = 0; i < 10; ++i) {
    range("load", 10'000 * i + 100, 10'000 * i + 9000);
    run(10'000 * i + 10, 9990);
  }
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, AHelperThreadsWaitIsNotTheCause) {
  for (int i = 0; i < 6; ++i) {
    const int64_t at = 10'000 * i;
    run(at + 10, 990, "forward");
    range("augment", at + 1000, at + 9000);
    made_.os_call(2, "pthread_cond_wait", micros(at, at + 9000));
    run(at + 9005, 1000, "backward", 2);
  }
  ASSERT_EQ(ids(), "cpu-bound");
  EXPECT_EQ(place(), "augment");
  EXPECT_EQ(idle(IdleCause::kHostWait), 0ms);
}

TEST_F(Findings, ASyncThatExposesHostWorkStalls) {
  for (int i = 0; i < 11; ++i) {
    const int64_t at = 1300 * i + 10;
    run(at, 1000);
    range("log", at + 1, at + 1003);
    made_.call(1, "cudaStreamSynchronize", micros(at + 2, at + 1002));
  }
  ASSERT_EQ(ids(), "sync-stall");
  EXPECT_EQ(first().cost, 3ms);
  EXPECT_EQ(place(), "log");
}

TEST_F(Findings, ASyncThatCostsLittleDoesNot) {
  for (int i = 0; i < 50; ++i) {
    run(1020 * i + 10, 1000);
    made_.call(1, "cudaDeviceSynchronize", micros(1020 * i + 12, 1020 * i + 1012));
  }
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, HostWorkThatOutlastsTheKernelIsNotTheSyncsFault) {
  for (int i = 0; i < 10; ++i) {
    run(10'000 * i + 10, 1000);
    made_.call(1, "cudaDeviceSynchronize", micros(10'000 * i + 12, 10'000 * i + 1012));
  }
  EXPECT_EQ(ids(), "cpu-bound");
}

TEST_F(Findings, AllocatingInTheLoopStalls) {
  for (int i = 0; i < 11; ++i) {
    run(1505 * i + 10, 1000);
    made_.call(1, "cudaMalloc", micros(1505 * i + 1010, 1505 * i + 1510));
  }
  ASSERT_EQ(ids(), "allocation-stall");
  EXPECT_EQ(first().cost, 5ms);
}

TEST_F(Findings, AllocatingOnceDoesNot) {
  for (int i = 0; i < 20; ++i) run(1005 * i + 10 + (i > 14 ? 5000 : 0), 1000);
  made_.call(1, "cudaMalloc", micros(1005 * 14 + 1010, 1005 * 14 + 6010));
  EXPECT_EQ(idle(IdleCause::kAllocation), 5ms);
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, CopiesAndKernelsTakeTurns) {
  for (int i = 0; i < 11; ++i) {
    upload(1000 * i + 100, 400, MemoryKind::kPinned);
    queued(1000 * i + 500, 600);
  }
  ASSERT_EQ(ids(), "copy-serialized");
  EXPECT_EQ(first().cost, 4ms);
}

TEST_F(Findings, OverlappedCopiesAreFreeEvenIfPageable) {
  for (int i = 0; i < 11; ++i) {
    queued(1000 * i + 100, 1000);
    upload(1000 * i + 200, 400, MemoryKind::kPageable, 8);
  }
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, PageableCopiesCostWhatPinnedOnesWouldSave) {
  queued(100, 1000);
  upload(200, 100, MemoryKind::kPinned, 8);
  for (int i = 0; i < 5; ++i) upload(1100 + 400 * i, 400, MemoryKind::kPageable);
  ASSERT_EQ(ids(), "pageable-copy");
  EXPECT_NEAR(first().cost.count(), 1'500'000, 1);
  EXPECT_EQ(metric("bytes"), 5 << 20);
}

TEST_F(Findings, CopiesThroughTheHostAreStaged) {
  using enum MemoryKind;
  for (int i = 0; i < 2; ++i) {
    made_.gpu = 2;
    const OpId down = made_.copy(1, micros(i, i + 1), micros(100 + 100 * i, 200 + 100 * i),
                                 {{}, 4096, CopyKind::kDeviceToHost, kDevice, kDevice});
    made_.gpu = 3;
    made_.copy_without_call(micros(200 + 100 * i, 300 + 100 * i),
                            {{}, 4096, CopyKind::kHostToDevice, kDevice, kDevice},
                            made_.trace.ops[down].correlation);
  }
  ASSERT_EQ(ids(), "p2p-staged");
  EXPECT_EQ(first().cost, 400us);
  const DevicePair pair = first().device_pairs.at(0);
  EXPECT_EQ(std::tuple(pair.source, pair.destination, pair.copies, pair.bytes),
            std::tuple(2U, 3U, 2, 8192));
}

TEST_F(Findings, AGraphsOwnDownloadAndUploadAreNot) {
  using enum MemoryKind;
  const OpId down = made_.copy(1, micros(0, 1), micros(100, 900),
                               {{}, 4096, CopyKind::kDeviceToHost, kDevice, kPinned});
  made_.gpu = 1;
  made_.copy_without_call(micros(900, 1700), {{}, 4096, CopyKind::kHostToDevice, kPinned, kDevice},
                          made_.trace.ops[down].correlation);
  EXPECT_EQ(ids(), "");
}

class Migrations : public Findings {
 protected:
  void migrate(MigrationCause even, MigrationCause odd) {
    run(100, 2000);
    for (int i = 0; i < 10; ++i) {
      made_.copy_without_call(micros(200 + 100 * i, 250 + 100 * i), {{},
                                                                     4096,
                                                                     CopyKind::kUnifiedHostToDevice,
                                                                     MemoryKind::kManaged,
                                                                     MemoryKind::kManaged,
                                                                     i % 2 == 0 ? even : odd});
    }
  }
};

TEST_F(Migrations, OnDemandAreAFinding) {
  migrate(MigrationCause::kPageFault, MigrationCause::kSpeculative);
  ASSERT_EQ(ids(), "uvm-migration");
  EXPECT_EQ(first().cost, 950us);
  EXPECT_EQ(std::tuple(metric("migrations"), metric("from_faults"), metric("speculative")),
            std::tuple(10, 5, 5));
}

TEST_F(Migrations, ThatTheProgramAskedForAreNot) {
  migrate(MigrationCause::kUserPrefetch, MigrationCause::kUserPrefetch);
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, TheRankWithTheShortestCollectivesIsWaitedFor) {
  for (int rank = 0; rank < 3; ++rank) {
    made_.gpu = rank;
    const int64_t compute = rank == 1 ? 900 : 600;
    for (int i = 0; i < 10; ++i) {
      queued(1000 * i + 100, compute, "gemm", 100 * rank + 1);
      queued(1000 * i + 100 + compute, 1000 - compute, "ncclDevKernel_AllReduce", 100 * rank + 1);
    }
    made_.trace.processes.back().rank = rank;
  }
  ASSERT_EQ(ids(), "straggler exposed-communication");
  EXPECT_EQ(metric("own_ns") - metric("typical_ns"), 300'000);
  const Finding& exposed = diagnosis_.findings.back();
  EXPECT_EQ(exposed.cost, 9ms);
  EXPECT_EQ(exposed.metric("straggler_rank"), 1);
  EXPECT_EQ(exposed.metric("straggler_wait_ns"), 6'000'000);
}

TEST_F(Findings, CommunicationBesideComputeIsHidden) {
  for (int i = 0; i < 10; ++i) {
    queued(1000 * i + 100, 1000, "gemm");
    queued(1000 * i + 200, 800, "ncclDevKernel_AllReduce");
  }
  EXPECT_EQ(ids(), "");
}

TEST_F(Findings, SlowFirstStepsAreWarmUpAndNothingElse) {
  for (int64_t i = 0, at = 10; i < 12; at += i++ < 2 ? 6000 : 1005) {
    range("it's step " + std::to_string(i), at - 6, at + 1);
    run(at, 1000);
  }
  ASSERT_EQ(ids(), "warm-up");
  const Finding& last = diagnosis().findings.back();
  EXPECT_EQ(last.cost, 2 * (6000us - 1005us));
  EXPECT_TRUE(contains(last.advice, R"(--skip-first 'it'\''s step #:2')")) << last.advice;
}

TEST_F(Findings, EvenStepsAreFoundWithoutRangesAndNeedNoWarmUp) {
  for (int i = 0; i < 8; ++i) {
    for (int layer = 0; layer < 5; ++layer) queued(6000 * i + 1000 * layer + 100, 1000, "layer");
    queued(6000 * i + 5100, 1000, "update");
  }
  EXPECT_EQ(ids(), "");
  const Steps& steps = diagnosis().steps.value();
  EXPECT_EQ(made_.trace.strings[steps.marker], "update");
  EXPECT_EQ(std::tuple(steps.times.size(), steps.period.median, steps.period.deviation),
            std::tuple(8U, 6e6, 0.0));
}

TEST(IdleTime, IsExplainedExactlyOnce) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto span = [&](int64_t longest) {
      const int64_t start = random() % 20'000;
      return micros(start, start + random() % longest);
    };
    TraceBuilder made;
    for (int i = 0; i < 60; ++i) {
      const int tid = std::array{1, 2, 101}.at(random() % 3);
      const Interval call = span(50);
      const Nanos start = call.start + std::chrono::microseconds(random() % 300) - 5us;
      made.gpu = random() % 2;
      made.kernel(tid, call, {start, start + span(200).duration()});
      made.call(tid,
                std::array{"cudaFree", "cudaMemcpy", "cudaDeviceSynchronize", "cuInit"}.at(i % 4),
                span(400));
      made.os_call(tid, "poll", span(600));
      const Interval range = span(3000);
      made.range(tid, i % 2 == 0 ? "a" : "step", range.start.count(), range.end.count());
    }
    const Analysis analysis(made.trace);
    for (const GpuAccount& gpu : diagnose(analysis).gpus) {
      std::vector<Interval> stretches;
      for (const IdleStretch& stretch : gpu.idle) stretches.push_back(stretch.time);
      EXPECT_EQ(total_length(stretches), gpu.idle_time());
      EXPECT_EQ(union_of(stretches), union_of(difference_of({gpu.use.span}, gpu.use.busy)));
      EXPECT_EQ(std::accumulate(gpu.idle_by_cause.begin(), gpu.idle_by_cause.end(), 0ns),
                gpu.idle_time());
    }
  }
}

TEST_F(Findings, HotKernelsHoldFourFifthsAndHaveSafeCommands) {
  made_.trace.recordings.front().command = "./app 'two words' $(reboot); x";
  queued(100, 5000, "it's $hot");
  for (int i = 0; i < 4; ++i) queued(5100 + 500 * i, 500, "it's $hot");
  queued(7100, 1500, "warm");
  queued(8600, 1400, "cold");
  const std::vector<HotKernel> hot =
      find_hot_kernels(made_.trace, find_launches(made_.trace), diagnosis());
  ASSERT_EQ(hot.size(), 2);
  EXPECT_EQ(
      hot[0].ncu.line,
      R"(ncu --set full --kernel-name-base mangled '--kernel-name=it'\''s $hot' --launch-skip 1 --launch-count 1 ./app 'two words' '$(reboot);' x)");
}

TEST(KernelTraits, ComeOnlyFromWhatTheNameTells) {
  const auto traits = [](std::string_view name) {
    const KernelTraits found = infer_kernel_traits(name);
    return fmt::format("{} {} {}", found.kind.value_or("?"), found.data_type.value_or("?"),
                       !found.uses_tensor_cores   ? "?"
                       : *found.uses_tensor_cores ? "tensor"
                                                  : "plain");
  };
  EXPECT_EQ(traits("ampere_sgemm_128x64_nn"), "gemm fp32 plain");
  EXPECT_EQ(traits("ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_tn"), "gemm bf16 tensor");
  EXPECT_EQ(traits("sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_ffma"),
            "convolution fp32 plain");
  EXPECT_EQ(traits("void flash_fwd_kernel<cutlass::half_t>(Params)"), "attention fp16 tensor");
  EXPECT_EQ(traits("ncclDevKernel_AllReduce_Sum_f32_RING_LL(Args)"), "communication fp32 ?");
  EXPECT_EQ(traits("my_kernel(int)"), "? ? ?");
  EXPECT_EQ(traits("void lib::pad<__half>(__half*, rt::ReducedDivisor, float const*)"), "? fp16 ?");
  EXPECT_EQ(traits("void fill(float*, SortOrder, PoolHandle)"), "? fp32 ?");
  EXPECT_EQ(
      traits("void xmma::gemm::kernel<xmma::Ampere_hmma_fp32_traits<unsigned short, float>>(P)"),
      "gemm fp16 tensor");
  EXPECT_EQ(traits("sm80_xmma_gemm_f16f16_f16f32_f32_tn_n_tensor16x8x16"), "gemm fp16 tensor");
  EXPECT_EQ(traits("cutlass_80_tensorop_s16816gemm_128x64_32x6_nn"), "gemm fp16 tensor");
}

}  // namespace
}  // namespace gpuprof::analysis
