#include "machine/selftest/workload.h"

#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <future>
#include <latch>
#include <thread>

#include "base/text/text.h"
#include "machine/selftest/driver.h"

namespace gpuprof::machine::selftest {
namespace {

constexpr const char* kKernelCode =
#include "base/pinned.h"
#include "machine/selftest/kernels.ptx.inc"
    ;

class NvtxRange : Pinned {
 public:
  explicit NvtxRange(const char* name) { nvtxRangePushA(name); }
  ~NvtxRange() { nvtxRangePop(); }
};

class Workload {
 public:
  Workload() {
    CUmodule module = nullptr;
    GPUPROF_DRIVER(cuInit, 0);
    GPUPROF_DRIVER(cuDevicePrimaryCtxRetain, &context_, 0);
    GPUPROF_DRIVER(cuCtxSetCurrent, context_);
    GPUPROF_DRIVER(cuModuleLoadData, &module, kKernelCode);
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

  void add(const char* range_name, int launches) {
    const NvtxRange range(range_name);
    for (int i = 0; i < launches; ++i) launch(add_, kBlocks, data_, stream_);
    additions_ += launches;
  }

  void synchronize() { GPUPROF_DRIVER(cuStreamSynchronize, stream_); }

  /// Gives what went wrong with the capture, if anything. In global mode, an unsafe CUDA call on
  /// any thread ends it, and so a flush might.
  std::string run_graph() {
    const NvtxRange range("graph");
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    std::string failure;
    const auto attempt = [&failure](auto step) {
      try {
        step();
      } catch (const DriverError& error) {
        if (failure.empty()) failure = error.what();
      }
    };
    GPUPROF_DRIVER(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < kGraphNodes; ++i) {
      attempt([&] { launch(add_, kBlocks, data_, stream_); });
      std::this_thread::sleep_for(kCaptureTime / kGraphNodes);
    }
    attempt([&] { GPUPROF_DRIVER(cuStreamEndCapture, stream_, &graph); });
    if (!failure.empty()) return failure;
    GPUPROF_DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    for (int i = 0; i < kGraphLaunches; ++i) GPUPROF_DRIVER(cuGraphLaunch, executable, stream_);
    additions_ += kGraphNodes * kGraphLaunches;
    return "";
  }

  std::vector<Nanos> time_spins() {
    constexpr uint64_t kStep = 2'000'000;
    std::array<CUevent, kTimedLaunches + 1> events{};
    for (CUevent& event : events) GPUPROF_DRIVER(cuEventCreate, &event, CU_EVENT_DEFAULT);
    {
      // Keeps the GPU busy while the rest is queued, so that no event waits for a launch.
      const NvtxRange range("lead-in");
      launch(spin_, 1, 10 * kStep, stream_);
    }
    const NvtxRange range("timed");
    GPUPROF_DRIVER(cuEventRecord, events.front(), stream_);
    for (int i = 1; i <= kTimedLaunches; ++i) {
      launch(spin_, 1, i * kStep, stream_);
      GPUPROF_DRIVER(cuEventRecord, events.at(i), stream_);
    }
    GPUPROF_DRIVER(cuStreamSynchronize, stream_);
    // By its first name, since CUDA 13's header asks for a _v2 that older drivers lack.
    const auto elapsed =
        reinterpret_cast<decltype(&cuEventElapsedTime)>(driver_symbol("cuEventElapsedTime"));
    std::vector<Nanos> timings;
    for (int i = 1; i <= kTimedLaunches; ++i) {
      float milliseconds = 0;
      require(elapsed(&milliseconds, events.at(i - 1), events.at(i)), "cuEventElapsedTime");
      timings.emplace_back(static_cast<int64_t>(milliseconds * 1e6));
    }
    return timings;
  }

  void download() {
    const NvtxRange range("download");
    GPUPROF_DRIVER(cuMemcpyDtoHAsync, host_, data_, kBytes, stream_);
    GPUPROF_DRIVER(cuStreamSynchronize, stream_);
    const auto* values = static_cast<const uint32_t*>(host_);
    const auto is_right = [this](uint32_t value) { return value == additions_; };
    if (!std::all_of(values, values + kBytes / sizeof *values, is_right))
      fail("the GPU computed a wrong result");
  }

  /// Each thread launches into a stream of its own, and all of them at once.
  void run_threads() {
    std::array<CUstream, kThreads> streams{};
    std::array<CUdeviceptr, kThreads> blocks{};
    for (CUstream& stream : streams)
      GPUPROF_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    for (CUdeviceptr& block : blocks) GPUPROF_DRIVER(cuMemAlloc, &block, kBytes);
    std::latch all_started(kThreads);
    std::array<std::future<void>, kThreads> threads;
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.at(thread) = std::async(std::launch::async, [&, thread] {
        all_started.arrive_and_wait();
        // A new thread has no current context.
        GPUPROF_DRIVER(cuCtxSetCurrent, context_);
        const NvtxRange range(fmt::format("thread {}", thread).c_str());
        for (int i = 0; i < kLaunchesPerThread; ++i)
          launch(add_, kBlocks, blocks.at(thread), streams.at(thread));
        GPUPROF_DRIVER(cuStreamSynchronize, streams.at(thread));
      });
    }
    for (std::future<void>& thread : threads) thread.get();
  }

  void use_runtime(const CudaRuntime& runtime) {
    const NvtxRange range("runtime");
    const auto require_success = [](int result, const char* call) {
      if (result != 0) fail("{} gave error {}", call, result);
    };
    for (int i = 0; i < kRuntimeMemsets; ++i)
      require_success(runtime.memset_async(std::bit_cast<void*>(spare_), 0, kBytes, stream_),
                      "cudaMemsetAsync");
    require_success(runtime.synchronize(stream_), "cudaStreamSynchronize");
  }

  /// Gives what went wrong with the child, if anything. Like a data loader's worker, it inherits
  /// records that are not flushed yet, uses no CUDA, and leaves by _exit.
  std::string run_fork() {
    constexpr Nanos kChildTimeLimit = std::chrono::seconds(20);
    add("fork", kForkLaunches / 2);
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = fork();
    if (child == 0) {
      set_time_limit(kChildTimeLimit);
      nvtxRangePushA("child");
      nvtxRangePop();
      _exit(0);
    }
    int status = 0;
    std::string failure;
    if (child < 0 || waitpid(child, &status, 0) < 0) failure = "fork failed: " + errno_text();
    if (WIFSIGNALED(status)) failure = fmt::format("the child died of signal {}", WTERMSIG(status));
    add("fork", kForkLaunches / 2);
    synchronize();
    return failure;
  }

 private:
  static void launch(CUfunction function, unsigned blocks, uint64_t argument, CUstream stream) {
    std::array<void*, 1> arguments = {&argument};
    GPUPROF_DRIVER(cuLaunchKernel, function, blocks, 1, 1, kThreadsPerBlock, 1, 1, 0, stream,
                   arguments.data(), nullptr);
  }

  CUcontext context_ = nullptr;
  CUfunction add_ = nullptr;
  CUfunction spin_ = nullptr;
  CUstream stream_ = nullptr;
  CUdeviceptr data_ = 0;
  CUdeviceptr spare_ = 0;
  void* host_ = nullptr;
  /// How often each element of the data has been added to.
  uint32_t additions_ = 0;
};

}  // namespace

WorkloadReport run_workload(const std::string& collector_path, Nanos shortest_life) {
  Workload workload;
  const auto earliest_end = std::chrono::steady_clock::now() + shortest_life;
  WorkloadReport report;
  workload.upload();
  workload.add("add", kAddLaunches);
  report.capture_failure = workload.run_graph();
  report.event_timings = workload.time_spins();
  workload.download();
  workload.run_threads();
  if (std::string failure; const auto runtime = CudaRuntime::load(collector_path, failure)) {
    workload.use_runtime(*runtime);
  } else {
    report.why_no_runtime = failure;
  }
  report.fork_failure = workload.run_fork();
  const NvtxRange range("idle");
  std::this_thread::sleep_until(earliest_end);
  return report;
}

void run_window_workload() {
  Workload workload;
  const auto run_phase = [&workload](const char* name) {
    // GPU times are interpolated, so each phase keeps clear of the window's edges.
    constexpr auto kMargin = std::chrono::milliseconds(5);
    std::this_thread::sleep_for(kMargin);
    workload.add(name, kWindowLaunches);
    workload.synchronize();
    std::this_thread::sleep_for(kMargin);
  };
  // Their header comes only with a full toolkit.
  const auto call = [](const char* name) {
    require(reinterpret_cast<CUresult (*)()>(driver_symbol(name))(), name);
  };
  run_phase("before");
  call("cuProfilerStart");
  run_phase("inside");
  call("cuProfilerStop");
  run_phase("after");
}

void set_time_limit(Nanos limit) {
  sigset_t alarm_only;
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm_only, nullptr);
  std::signal(SIGALRM, SIG_DFL);
  alarm(std::chrono::ceil<std::chrono::seconds>(limit).count());
}

}  // namespace gpuprof::machine::selftest
