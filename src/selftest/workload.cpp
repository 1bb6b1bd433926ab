#include "selftest/workload.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace gpuprof::selftest {
namespace {

constexpr const char* kKernels =
#include "selftest/kernels.ptx.inc"
    ;

void* driver_symbol(const char* name) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  if (kDriver == nullptr)
    fail("selftest needs a GPU, and this machine has no NVIDIA driver (libcuda.so.1)");
  void* symbol = dlsym(kDriver, name);
  if (symbol == nullptr) fail("the NVIDIA driver lacks {}; upgrade it to CUDA 12 or later", name);
  return symbol;
}

void require(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  reinterpret_cast<decltype(&cuGetErrorName)>(driver_symbol("cuGetErrorName"))(result, &name);
  fail("selftest needs a working GPU, but {} gave {} ({})", call,
       name != nullptr ? name : "an error", static_cast<int>(result));
}

// cuda.h renames many functions to their _v2 by macro, and the second step lets that happen.
#define GPUPROF_DRIVER_CALL(function, ...) \
  require(reinterpret_cast<decltype(&function)>(driver_symbol(#function))(__VA_ARGS__), #function)
#define GPUPROF_DRIVER(function, ...) GPUPROF_DRIVER_CALL(function, __VA_ARGS__)

class NvtxRange {
 public:
  explicit NvtxRange(const char* name) { nvtxRangePushA(name); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() { nvtxRangePop(); }
};

class Workload {
 public:
  Workload() {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    GPUPROF_DRIVER(cuInit, 0);
    GPUPROF_DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
    GPUPROF_DRIVER(cuCtxSetCurrent, context);
    GPUPROF_DRIVER(cuModuleLoadData, &module, kKernels);
    GPUPROF_DRIVER(cuModuleGetFunction, &add_, module, "selftest_add");
    GPUPROF_DRIVER(cuModuleGetFunction, &spin_, module, "selftest_spin");
    GPUPROF_DRIVER(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    GPUPROF_DRIVER(cuMemAlloc, &data_, kBytes);
    GPUPROF_DRIVER(cuMemAlloc, &spare_, kBytes);
    GPUPROF_DRIVER(cuMemHostAlloc, &host_, kBytes, 0);
  }

  void upload() {
    const NvtxRange range("upload");
    std::fill_n(static_cast<char*>(host_), kBytes, 0);
    GPUPROF_DRIVER(cuMemcpyHtoDAsync, data_, host_, kBytes, stream_);
    GPUPROF_DRIVER(cuMemsetD8Async, spare_, 0, kBytes, stream_);
  }

  void add() {
    const NvtxRange range("add");
    for (int i = 0; i < kAddLaunches; ++i) launch(add_, kBlocks, data_);
  }

  void run_graph() {
    const NvtxRange range("graph");
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    GPUPROF_DRIVER(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < kGraphNodes; ++i) launch(add_, kBlocks, data_);
    GPUPROF_DRIVER(cuStreamEndCapture, stream_, &graph);
    GPUPROF_DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    for (int i = 0; i < kGraphLaunches; ++i) GPUPROF_DRIVER(cuGraphLaunch, executable, stream_);
  }

  std::string time_spins() {
    constexpr uint64_t kStep = 2'000'000;
    std::array<CUevent, kTimedLaunches + 1> events{};
    for (CUevent& event : events) GPUPROF_DRIVER(cuEventCreate, &event, CU_EVENT_DEFAULT);
    {
      // Keeps the GPU busy while the rest is queued, so that no event waits for a launch.
      const NvtxRange range("lead-in");
      launch(spin_, 1, 10 * kStep);
    }
    const NvtxRange range("timed");
    GPUPROF_DRIVER(cuEventRecord, events.front(), stream_);
    for (int i = 1; i <= kTimedLaunches; ++i) {
      launch(spin_, 1, i * kStep);
      GPUPROF_DRIVER(cuEventRecord, events.at(i), stream_);
    }
    GPUPROF_DRIVER(cuStreamSynchronize, stream_);
    // By its first name, since CUDA 13's header asks for a _v2 that older drivers lack.
    const auto elapsed =
        reinterpret_cast<decltype(&cuEventElapsedTime)>(driver_symbol("cuEventElapsedTime"));
    std::string timings;
    for (int i = 1; i <= kTimedLaunches; ++i) {
      float milliseconds = 0;
      require(elapsed(&milliseconds, events.at(i - 1), events.at(i)), "cuEventElapsedTime");
      timings += fmt::format("{:.0f}\n", milliseconds * 1e6);
    }
    return timings;
  }

  void download() {
    const NvtxRange range("download");
    GPUPROF_DRIVER(cuMemcpyDtoHAsync, host_, data_, kBytes, stream_);
    GPUPROF_DRIVER(cuStreamSynchronize, stream_);
    const auto* values = static_cast<const uint32_t*>(host_);
    const auto is_right = [](uint32_t value) {
      return value == kAddLaunches + kGraphNodes * kGraphLaunches;
    };
    if (!std::all_of(values, values + kBytes / sizeof *values, is_right))
      fail("the GPU computed a wrong result");
  }

 private:
  void launch(CUfunction function, unsigned blocks, uint64_t argument) {
    std::array<void*, 1> arguments = {&argument};
    GPUPROF_DRIVER(cuLaunchKernel, function, blocks, 1, 1, kThreadsPerBlock, 1, 1, 0, stream_,
                   arguments.data(), nullptr);
  }

  CUfunction add_ = nullptr;
  CUfunction spin_ = nullptr;
  CUstream stream_ = nullptr;
  CUdeviceptr data_ = 0;
  CUdeviceptr spare_ = 0;
  void* host_ = nullptr;
};

}  // namespace

std::string find_gpu() {
  std::array<char, 256> name{};
  GPUPROF_DRIVER(cuInit, 0);
  GPUPROF_DRIVER(cuDeviceGetName, name.data(), name.size() - 1, 0);
  return name.data();
}

void run_workload(const std::string& timings_path) {
  Workload workload;
  workload.upload();
  workload.add();
  workload.run_graph();
  const std::string timings = workload.time_spins();
  workload.download();
  File::open(timings_path, O_WRONLY | O_CREAT | O_EXCL).write(timings);
}

std::vector<Nanos> read_timings(const std::string& path) {
  std::vector<Nanos> timings;
  for (const std::string& line : split(File::open(path, O_RDONLY).read_to_end(), '\n'))
    timings.emplace_back(parse_integer(line).value_or(0));
  return timings;
}

}  // namespace gpuprof::selftest
