#include "machine/selftest/checks.h"

#include <set>

#include "analysis/core/analysis.h"
#include "base/text/text.h"

namespace gpuprof::machine::selftest {
namespace {

/// CUPTI maps GPU time onto the CPU's clock by interpolation.
constexpr Nanos kClockSlack = std::chrono::microseconds(500);
/// Two events also take in the gaps on both sides of the kernel between them.
constexpr Nanos kEventSlack = std::chrono::microseconds(100);
constexpr int kEventTolerancePercent = 3;

/// Records that are missing, or CUDA that was not traced in full. Any other warning is a notice.
bool is_failure(const Diagnostic& note) {
  return note.severity == Severity::kLoss ||
         (note.severity == Severity::kWarning &&
          (note.code == "no-cuda" || note.code == "cupti-setup"));
}

class Checker {
 public:
  explicit Checker(const Trace& trace)
      : trace_(trace), analysis_(trace), ops_(ops_by_start(trace)) {}

  std::vector<Check> run(const WorkloadReport& report, const NvmlBaseline& baseline) {
    check_counts();
    check_transfers();
    check_order();
    check_durations(report.event_timings, count_other_users(trace_, baseline).value_or(0) > 0);
    add(report.capture_failure.empty(), "flush during graph capture",
        report.capture_failure.empty()
            ? fmt::format("the capture stayed valid for {} ms", kCaptureTime.count())
            : report.capture_failure);
    check_threads();
    check_runtime(report.why_no_runtime);
    check_fork(report.fork_failure);
    check_losses();
    const bool knows_gpu = !trace_.gpus.empty() && !trace_.gpus.front().name.empty();
    add(knows_gpu, "device", knows_gpu ? trace_.gpus.front().name : "no device record");
    checks_.push_back(check_gpu_samples(trace_, baseline));
    checks_.push_back(check_gpu_sharing(trace_, baseline));
    return std::move(checks_);
  }

  Check check_window() const {
    const std::string name = "capture window";
    if (const Diagnostic* problem = find_first(trace_.recordings.front().diagnostics, is_failure))
      return {Check::kFailed, name, problem->message};
    const int64_t inside = kernels_in("inside", "selftest_add");
    const int64_t others = std::ssize(ops_) - inside;
    if (inside == kWindowLaunches && others == 0)
      return {Check::kPassed, name, fmt::format("its {} kernels, and no others", inside)};
    return {Check::kFailed, name,
            fmt::format("{} of its {} kernels, and {} others", inside, kWindowLaunches, others)};
  }

 private:
  void add(bool holds, std::string name, std::string detail) {
    checks_.push_back(Check::that(holds, std::move(name), std::move(detail)));
  }

  void expect(std::string name, int64_t found, int64_t wanted) {
    add(found == wanted, std::move(name),
        found == wanted ? std::to_string(found) : fmt::format("{}, expected {}", found, wanted));
  }

  template <class Predicate>
  int64_t count(Predicate predicate) const {
    return std::ranges::count_if(ops_, [&](OpId id) { return predicate(id, trace_.ops[id]); });
  }

  int64_t count_launched(auto predicate) const {
    return count([&](OpId id, const GpuOp& op) {
      const CallId launch = analysis_.launches()[id];
      return launch != kNone<CallId> && predicate(id, op, trace_.calls[launch]);
    });
  }

  std::string region_of(OpId id) const {
    return analysis_.regions().path(analysis_.regions().op_regions[id]);
  }

  int64_t kernels_in(std::string_view region, std::string_view name) const {
    return count([&](OpId id, const GpuOp& op) {
      return trace_.strings[op.name] == name && region_of(id) == region;
    });
  }

  void check_counts() {
    constexpr int kGraphKernels = kGraphNodes * kGraphLaunches;
    constexpr int kAddKernels =
        kAddLaunches + kGraphKernels + kThreads * kLaunchesPerThread + kForkLaunches;
    const auto kernels_with = [this](auto property) {
      return count([&](OpId, const GpuOp& op) {
        return op.kind == OpKind::kKernel && property(trace_.kernels[op.row]);
      });
    };
    expect("kernels", kernels_with([](const Kernel&) { return true; }),
           kAddKernels + 1 + kTimedLaunches);
    expect("kernels in range 'add'", kernels_in("add", "selftest_add"), kAddLaunches);
    expect("kernels in range 'graph'", kernels_in("graph", "selftest_add"), kGraphKernels);
    expect("kernels in range 'timed'", kernels_in("timed", "selftest_spin"), kTimedLaunches);

    expect("graph nodes", kernels_with([](const Kernel& kernel) { return kernel.graph_node != 0; }),
           kGraphKernels);
    const auto has_geometry = [](const Kernel& kernel) {
      return kernel.grid == Dimensions{kBlocks, 1, 1} &&
             kernel.block == Dimensions{kThreadsPerBlock, 1, 1};
    };
    expect("kernels with the launched geometry", kernels_with(has_geometry), kAddKernels);
  }

  void check_transfers() {
    const auto bytes_in = [this](std::string_view region, OpKind kind, CopyKind direction = {}) {
      int64_t bytes = 0;
      for (const OpId id : ops_) {
        const GpuOp& op = trace_.ops[id];
        if (op.kind == kind && trace_.transfer(op).kind == direction && region_of(id) == region)
          bytes += trace_.transfer(op).bytes;
      }
      return bytes;
    };
    expect("bytes to the device", bytes_in("upload", OpKind::kCopy, CopyKind::kHostToDevice),
           kBytes);
    expect("bytes set", bytes_in("upload", OpKind::kMemset), kBytes);
    expect("bytes to the host", bytes_in("download", OpKind::kCopy, CopyKind::kDeviceToHost),
           kBytes);
  }

  void check_order() {
    std::vector<std::string> phases;
    for (const OpId id : ops_) {
      const std::string region = region_of(id);
      // The later phases use several streams, or may be skipped.
      if (region.starts_with("thread ") || region == "runtime" || region == "fork") continue;
      if (!region.empty() && (phases.empty() || phases.back() != region)) phases.push_back(region);
    }
    const std::string order = join(phases, ", ");
    add(order == "upload, add, graph, lead-in, timed, download", "order on the GPU", order);
    const auto is_early = [](OpId, const GpuOp& op, const Call& launch) {
      return op.time.start + kClockSlack < launch.time.start;
    };
    expect("operations that start before their launch", count_launched(is_early), 0);
    Nanos host_end{};
    for (const Range& range : trace_.ranges) host_end = std::max(host_end, range.time.end);
    expect("operations that end after the host saw them done",
           count([&](OpId, const GpuOp& op) { return op.time.end > host_end + kClockSlack; }), 0);
  }

  void check_durations(const std::vector<Nanos>& event_timings, bool is_gpu_shared) {
    size_t next = 0;
    for (const OpId id : ops_) {
      if (region_of(id) != "timed" || next == event_timings.size()) continue;
      const Nanos traced = trace_.ops[id].time.duration();
      const Nanos measured = event_timings[next++];
      add(std::chrono::abs(traced - measured) <=
              kEventSlack + measured * kEventTolerancePercent / 100,
          fmt::format("duration {}", next),
          fmt::format("{} traced, {} between CUDA events", human_duration(traced),
                      human_duration(measured)));
      // Another process's time slice can fall between an event and the kernel.
      if (Check& check = checks_.back();
          check.verdict == Check::kFailed && is_gpu_shared && traced < measured) {
        check.verdict = Check::kSkipped;
        check.detail += "; another process uses the GPU";
      }
    }
  }

  void check_threads() {
    int64_t complete_ranges = 0;
    std::set<StreamId> streams;
    std::set<ThreadId> threads;
    for (int thread = 0; thread < kThreads; ++thread) {
      const std::string range = fmt::format("thread {}", thread);
      int kernels = 0;
      for (const OpId id : ops_) {
        const CallId launch = analysis_.launches()[id];
        // A thread that waits in its range can be taken for the caller of the others.
        if (launch == kNone<CallId> || !region_of(id).ends_with(range)) continue;
        ++kernels;
        streams.insert(trace_.ops[id].stream);
        threads.insert(trace_.calls[launch].thread);
      }
      complete_ranges += kernels == kLaunchesPerThread ? 1 : 0;
    }
    expect("threads whose range has all their kernels", complete_ranges, kThreads);
    expect("threads that launched them", std::ssize(threads), kThreads);
    expect("streams that ran them", std::ssize(streams), kThreads);
  }

  void check_runtime(const std::string& why_no_runtime) {
    const std::string name = "runtime API calls with their GPU work";
    if (!why_no_runtime.empty()) return checks_.push_back({Check::kSkipped, name, why_no_runtime});
    const auto is_wanted = [this](OpId id, const GpuOp& op, const Call& launch) {
      return op.kind == OpKind::kMemset && region_of(id) == "runtime" &&
             trace_.strings[launch.name].starts_with("cudaMemsetAsync");
    };
    expect(name, count_launched(is_wanted), kRuntimeMemsets);
  }

  void check_fork(const std::string& failure) {
    expect("kernels around a fork", kernels_in("fork", "selftest_add"), kForkLaunches);
    const std::string name = "ranges of the forked child";
    if (!failure.empty()) return add(false, name, failure);
    // In a process of its own, which has none of its parent's GPU work.
    const auto is_of_child = [this](const Range& range) {
      const ProcessId process = trace_.process_id(range.thread);
      const auto is_own = [&](OpId, const GpuOp& op) { return trace_.process_id(op) == process; };
      return trace_.strings[range.name] == "child" && count(is_own) == 0;
    };
    expect(name, std::count_if(trace_.ranges.begin(), trace_.ranges.end(), is_of_child), 1);
  }

  void check_losses() {
    const std::vector<Diagnostic>& notes = trace_.recordings.front().diagnostics;
    const Diagnostic* problem = find_first(notes, is_failure);
    add(problem == nullptr, "losses", problem == nullptr ? "none" : problem->message);
    for (const Diagnostic& note : notes) {
      if (!is_failure(note) && (note.severity != Severity::kInfo || note.code.starts_with("cupti")))
        checks_.push_back({Check::kNotice, note.code, note.message});
    }
  }

  const Trace& trace_;
  analysis::Analysis analysis_;
  std::vector<OpId> ops_;
  std::vector<Check> checks_;
};

}  // namespace

std::vector<Check> check_trace(const Trace& trace, const WorkloadReport& report,
                               const NvmlBaseline& baseline) {
  return Checker(trace).run(report, baseline);
}

Check check_window(const Trace& trace) { return Checker(trace).check_window(); }

}  // namespace gpuprof::machine::selftest
