#include "analysis/steps/steps.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "analysis/core/analysis.h"
#include "base/text/text.h"
#include "trace_builder.h"

namespace gpuprof::analysis {
namespace {

/// Each kernel takes 1,000 ns of the program's time.
class Program : public testing::Test {
 protected:
  void run(std::initializer_list<std::string_view> kernels) {
    for (const std::string_view name : kernels) {
      made_.kernel(tid_, between(now_ + 1, now_ + 2), between(now_ + 10, now_ + 990), name);
      now_ += 1000;
    }
  }
  void within(std::string_view name, const std::function<void()>& body) {
    const int64_t start = now_;
    body();
    made_.range(tid_, name, start, now_);
  }
  void phase(std::string_view name, std::initializer_list<std::string_view> kernels) {
    within(name, [&] { run(kernels); });
  }
  static void repeat(int count, const std::function<void()>& body) {
    for (int i = 0; i < count; ++i) body();
  }
  void synchronize() { made_.call(tid_, "cudaStreamSynchronize", between(now_ - 900, now_ - 5)); }

  /// The count, what marks them, and the median.
  std::string steps(std::string told = "") {
    const auto found =
        find_steps(Analysis(made_.trace, {.fold_numbered_names = true, .step = std::move(told)}));
    if (!found) return "none";
    const std::string sign = !found->phases.empty() ? join(found->phases, "+")
                             : found->region.empty()
                                 ? std::string(made_.trace.strings[found->marker])
                                 : found->region;
    return fmt::format("{} {} {} from {}", found->times.size(), sign, found->period.median,
                       found->times[0].start.count() / 1000);
  }

  TraceBuilder made_;
  int64_t now_ = 0;
  int tid_ = 1;
};

TEST_F(Program, TwoNamedStepsWinOverWhatRepeatsInThemOnEveryRank) {
  for (const int tid : {1, 101}) {
    tid_ = tid;
    now_ = 0;
    repeat(2, [&] { within("iteration", [&] { repeat(4, [&] { phase("part", {"a", "b"}); }); }); });
  }
  EXPECT_EQ(steps(), "2 iteration 8000 from 0");
}

TEST_F(Program, OneNamedStepHasOnlyLayers) {
  within("ProfilerStep#5", [&] { repeat(12, [&] { phase("part", {"a", "b"}), synchronize(); }); });
  EXPECT_EQ(steps(), "none");
}

TEST_F(Program, WhatRepeatsInOneRangeMayBeLayersUntilTheUserSays) {
  within("execute", [&] { repeat(12, [&] { phase("decoder", {"a", "b"}); }); });
  EXPECT_EQ(steps(), "none");
  EXPECT_EQ(steps("dec*"), "12 decoder 2000 from 0");
  EXPECT_THROW(steps("encoder"), Error);
}

TEST_F(Program, AWaitForEachResultShowsALoop) {
  within("execute", [&] { repeat(12, [&] { phase("request", {"a", "b"}), synchronize(); }); });
  EXPECT_EQ(steps(), "12 request 2000 from 0");
}

TEST_F(Program, SoDoesTheNameOfTheRangeAroundIt) {
  within("Jacobi solve", [&] { repeat(12, [&] { run({"sweep", "sweep", "halo"}); }); });
  EXPECT_EQ(steps(), "12 halo 3000 from 2");
}

TEST_F(Program, RangesNamedAsLayersAreNotSteps) {
  for (int i = 0; i < 12; ++i) phase(fmt::format("layer {}", i), {"sgemm", "relu"});
  EXPECT_EQ(steps(), "none");
}

TEST_F(Program, OneAttentionIsALayerAndSeveralAreAPass) {
  const auto pass = [&] {
    run({"embed"});
    repeat(12, [&] { run({"sgemm", "flash_fwd", "sgemm"}); });
  };
  pass();
  EXPECT_EQ(steps(), "none");
  repeat(3, pass);
  EXPECT_EQ(steps(), "4 embed 37000 from 0");
}

TEST_F(Program, APhaseStandsForTheWholeStep) {
  repeat(5, [&] {
    phase("forward", {"a"});
    phase("backward", {"b", "b", "b"});
    phase("Optimizer.step", {"c", "c"});
  });
  EXPECT_EQ(steps(), "5 forward+backward+Optimizer.step 6000 from 0");
  EXPECT_EQ(steps("backward"), steps());
}

TEST_F(Program, ModulesOfAListAreLayers) {
  for (int i = 0; i < 12; ++i) phase(fmt::format("model.decoders.{}", i), {"a", "b"});
  EXPECT_EQ(steps(), "none");
}

TEST_F(Program, SoAreConvolutionsWithTheirNormalisation) {
  repeat(12, [&] { run({"implicit_convolve_sgemm", "bn_fw_inf_1C11_kernel_NCHW", "relu"}); });
  EXPECT_EQ(steps(), "none");
}

TEST_F(Program, TrainingStepsWinOverEpochsAndValidation) {
  repeat(3, [&] {
    within("epoch", [&] {
      repeat(4, [&] { phase("train_step", {"a", "b"}); });
      repeat(5, [&] { phase("validation_step", {"a", "c"}); });
    });
  });
  EXPECT_EQ(steps(), "12 train_step 2000 from 0");
}

TEST_F(Program, AnEpochIsNoStepIfSomethingRepeatsInIt) {
  repeat(3, [&] { within("epoch", [&] { repeat(6, [&] { phase("update", {"a", "b"}); }); }); });
  EXPECT_EQ(steps(), "18 update 2000 from 0");
}

TEST_F(Program, OperatorsAreNotTheStepsOfARangeThatRepeats) {
  repeat(5, [&] { within("train", [&] { repeat(8, [&] { phase("linear", {"a"}); }); }); });
  EXPECT_EQ(steps(), "5 train 8000 from 0");
}

TEST_F(Program, ATimestepEmbeddingIsNoStep) {
  repeat(5, [&] {
    within("denoise", [&] { repeat(8, [&] { phase("TimestepEmbedding", {"a"}); }); });
  });
  EXPECT_EQ(steps(), "5 denoise 8000 from 0");
}

TEST_F(Program, TheUsersStepsNeedNotBeInTheBusiestProcess) {
  repeat(20, [&] { run({"a"}); });
  tid_ = 101;
  repeat(3, [&] { phase("score", {"b"}); });
  EXPECT_EQ(steps("score"), "3 score 1000 from 20");
}

TEST(Steps, WorkQueuedBeforeTheRecordingIsNotSpreadOverItsSteps) {
  TraceBuilder made;
  Transfer copy;
  copy.kind = CopyKind::kDeviceToDevice;
  for (int64_t i = 0; i < 10; ++i) made.copy_without_call(between(100 * i, 100 * i + 90), copy);
  // The host is through all its steps before the GPU starts on the first.
  for (int64_t i = 0; i < 8; ++i) {
    made.range(1, "step", 100 * i, 100 * i + 90);
    made.kernel(1, between(100 * i + 1, 100 * i + 2), between(1000 * i + 1000, 1000 * i + 1990));
  }
  const Steps steps = find_steps(Analysis(made.trace)).value_or(Steps());
  EXPECT_EQ(steps.period.min, 1000);
  EXPECT_EQ(steps.period.max, 1000);
}

TEST_F(Program, ABatchNormIsNoBatch) {
  repeat(3, [&] { within("request", [&] { repeat(5, [&] { phase("batch_norm", {"a"}); }); }); });
  EXPECT_EQ(steps(), "3 request 5000 from 0");
}

}  // namespace
}  // namespace gpuprof::analysis
