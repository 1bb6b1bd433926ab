#include "model/names.h"

#include <gtest/gtest.h>

#include "model/secrets/secrets.h"

namespace gpuprof {
namespace {

TEST(Names, Demangle) {
  EXPECT_EQ(demangle("_Z5scaleIfEvPT_i"), "void scale<float>(float*, int)");
  EXPECT_EQ(demangle("ampere_sgemm"), "ampere_sgemm");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Z!"), "_Z!");
}

TEST(Names, BaseName) {
  EXPECT_EQ(kernel_base_name("void a::(anonymous namespace)::run<b<((1)>(2))>, "
                             "f()::{lambda(int)#1}>(int, void (*)(int))"),
            "run");
  EXPECT_EQ(kernel_base_name("std::enable_if<true, void>::type gemv<float>(P<float>)"), "gemv");
  EXPECT_EQ(kernel_base_name("plain kernel"), "plain kernel");
}

TEST(Names, ShortenTheLeastUsefulPartsFirst) {
  const char* name =
      "void at::native::apply<(int)4, at::native::Add<at::Pair<float, float>>>(int, T2)";
  EXPECT_EQ(shorten_signature(name, 80),
            "at::native::apply<4, at::native::Add<at::Pair<float, float>>>");
  EXPECT_EQ(shorten_signature(name, 40), "apply<4, Add<Pair<float, float>>>");
  EXPECT_EQ(shorten_signature(name, 20), "apply<4, Add<…>>");
}

TEST(Names, ApiVersionHasFourDigits) {
  EXPECT_EQ(strip_api_version("cudaLaunchKernel_v7000"), "cudaLaunchKernel");
  EXPECT_EQ(strip_api_version("cudaGraphLaunch_v10000"), "cudaGraphLaunch_v10000");
  EXPECT_EQ(strip_api_version("cuMemAlloc_v2"), "cuMemAlloc_v2");
}

TEST(Names, Fold) {
  EXPECT_EQ(fold_pytorch_ids("aten::add, seq = 12, op_id = 345, sizes = [[1]]"),
            "aten::add, sizes = [[1]]");
  EXPECT_EQ(fold_pytorch_ids("x, seq = none"), "x, seq = none");
  EXPECT_EQ(fold_numbers("ProfilerStep#12 conv2d step_3 fp16"), "ProfilerStep# conv2d step_# fp16");
}

TEST(Environment, KeepsOnlyTheAllowList) {
  const Environment kept = allowed_variables({{"CUDA_VISIBLE_DEVICES", "0"},
                                              {"HF_TOKEN", "x"},
                                              {"NCCL_AUTH_TOKEN", "x"},
                                              {"RANK", "3"},
                                              {"HOME", "/h"}});
  EXPECT_EQ(kept, (Environment{{"CUDA_VISIBLE_DEVICES", "0"}, {"RANK", "3"}}));
  EXPECT_EQ(rank_from({{"SLURM_PROCID", "1"}, {"RANK", "9"}}), 9);
}

TEST(Environment, SecretsAreBlankedInTheCommand) {
  EXPECT_EQ(redacted_command(
                {"app", "--api-key", "abc", "--max-tokens", "9", "PASSWORD=p", "u:hunter22@h"},
                {{"DB_SECRET", "hunter22"}}),
            "app --api-key '[redacted]' --max-tokens 9 'PASSWORD=[redacted]' 'u:[redacted]@h'");
}

}  // namespace
}  // namespace gpuprof
