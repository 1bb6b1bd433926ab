#include "import_fixture.h"

namespace gpuprof::storage {
namespace {

class PyTorchImport : public ImportFixture {
 protected:
  /// Times are in microseconds, and start at 100.
  static constexpr std::string_view kStep = R"json({"schemaVersion": 1,
    "deviceProperties": [{"id": 1, "name": "Made-up GPU"}], "traceEvents": [
    {"ph": "M", "name": "thread_name", "pid": 7, "tid": 8, "args": {"name": "trainer"}},
    {"ph": "X", "cat": "user_annotation", "name": "step", "pid": 7, "tid": 8, "ts": 100, "dur": 50},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 7, "tid": 8,
     "ts": 110, "dur": 5, "args": {"correlation": 42}},
    {"ph": "X", "cat": "kernel", "name": "gemm", "ts": 200, "dur": 30.5, "args": {"device": 1,
     "stream": 9, "correlation": 42, "grid": [4, 2, 1], "block": [128, 1, 1]}},
    {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD (Pageable -> Device)", "ts": 300,
     "dur": 2, "args": {"device": 1, "stream": 9, "bytes": 4096}}]})json";

  static std::string kernel(std::string_view name, std::string_view start = "1") {
    return fmt::format(R"({{"ph": "X", "cat": "kernel", "name": "{}", "ts": {}, "dur": 1}})", name,
                       start);
  }
};

TEST_F(PyTorchImport, ReadsCallsKernelsAndCopies) {
  write_input(kStep);
  EXPECT_EQ(rows("cuda_api_trace", {"Start", "Duration", "Name", "Pid", "Tid", "Thread Name"}),
            Lines{"10000,5000,cudaLaunchKernel,7,8,trainer"});
  EXPECT_EQ(rows("cuda_gpu_trace",
                 {"Start", "Duration", "GrdY", "BlkX", "Bytes", "SrcMemKd", "Strm", "Name"}),
            (Lines{"100000,30500,2,128,,,9,gemm",
                   "200000,2000,,,4096,Pageable,9,[CUDA memcpy Host-to-Device]"}));
  EXPECT_THAT(summary(), testing::HasSubstr("1,Made-up GPU"));
}

TEST_F(PyTorchImport, AKernelBelongsToTheRangeAroundItsLaunch) {
  write_input(kStep);
  EXPECT_EQ(rows("nvtx_kern_sum", {"NVTX Range", "Total Time", "Kernel Name"}),
            Lines{":step,30500,gemm"});
}

TEST_F(PyTorchImport, TimesSince1970KeepTheirNanoseconds) {
  write_input("[" + kernel("a", "1700000000000000.001") + "," +
              kernel("b", "1700000000000002.004") + "]");
  EXPECT_EQ(rows("cuda_gpu_trace", {"Start", "Name"}), (Lines{"0,a", "2003,b"}));
}

TEST_F(PyTorchImport, NamesNeedNotBeValidJson) {
  write_input("[" + kernel("\\ud83d\\ude00 \x01 C:\\my") + "]");
  EXPECT_EQ(rows("cuda_gpu_trace", {"Name"}), Lines{"\U0001F600 \x01 C:\\my"});
}

TEST_F(PyTorchImport, ACutOffFileKeepsItsWholeEventsAndSaysSo) {
  write_input(kStep.substr(0, kStep.find("4096")));
  EXPECT_EQ(rows("cuda_gpu_trace", {"Name"}), Lines{"gemm"});
  EXPECT_THAT(summary(), testing::HasSubstr("is cut off; using the 4 events before that"));
}

TEST_F(PyTorchImport, RefusesOtherJson) {
  write_input(R"({"Layers": ["conv"]})");
  EXPECT_THAT([&] { summary(); }, fails_with("not a trace from the PyTorch profiler"));
  write_input("{\"deep\": " + std::string(1'000'000, '['));
  EXPECT_THAT([&] { summary(); }, fails_with("nested more than 64 deep"));
}

}  // namespace
}  // namespace gpuprof::storage
