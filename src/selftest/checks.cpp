#include "selftest/checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/analysis.h"
#include "analysis/ordering.h"
#include "base/text.h"
#include "selftest/workload.h"

namespace gpuprof::selftest {
namespace {

/// CUPTI maps GPU time onto the CPU's clock by interpolation.
constexpr Nanos kClockSlack = std::chrono::microseconds(500);
/// Two events also take in the gaps on both sides of the kernel between them.
constexpr Nanos kEventSlack = std::chrono::microseconds(100);
constexpr int kEventTolerancePercent = 3;

class Checker {
 public:
  explicit Checker(const Trace& trace)
      : trace_(trace),
        analysis_(trace),
        ops_(sorted_ids<OpId>(trace.ops.size(), [&](OpId a, OpId b) {
          return trace.ops[a].time.start < trace.ops[b].time.start;
        })) {}

  std::vector<Check> run(const std::vector<Nanos>& event_timings) {
    check_counts();
    check_transfers();
    check_order();
    check_durations(event_timings);
    const std::vector<Diagnostic>& notes = trace_.recordings.front().diagnostics;
    const auto problem = std::find_if(notes.begin(), notes.end(), [](const Diagnostic& note) {
      return note.severity != Severity::kInfo;
    });
    checks_.push_back(
        {"losses", problem == notes.end(), problem == notes.end() ? "none" : problem->message});
    const bool knows_gpu = !trace_.gpus.empty() && !trace_.gpus.front().name.empty();
    checks_.push_back(
        {"device", knows_gpu, knows_gpu ? trace_.gpus.front().name : "no device record"});
    return std::move(checks_);
  }

 private:
  void expect(std::string name, int64_t found, int64_t wanted) {
    checks_.push_back(
        {std::move(name), found == wanted,
         found == wanted ? std::to_string(found) : fmt::format("{}, expected {}", found, wanted)});
  }

  template <class Predicate>
  int64_t count(Predicate predicate) const {
    return std::count_if(ops_.begin(), ops_.end(),
                         [&](OpId id) { return predicate(id, trace_.ops[id]); });
  }

  std::string region_of(OpId id) const {
    return analysis_.regions().path(analysis_.regions().op_regions[id]);
  }

  void check_counts() {
    const auto kernels_in = [this](std::string_view region, std::string_view name) {
      return count([&](OpId id, const GpuOp& op) {
        return trace_.strings[op.name] == name && region_of(id) == region;
      });
    };
    constexpr int kGraphKernels = kGraphNodes * kGraphLaunches;
    const auto kernels_with = [this](auto property) {
      return count([&](OpId, const GpuOp& op) {
        return op.kind == OpKind::kKernel && property(trace_.kernels[op.detail]);
      });
    };
    expect("kernels", kernels_with([](const Kernel&) { return true; }),
           kAddLaunches + kGraphKernels + 1 + kTimedLaunches);
    expect("kernels in range 'add'", kernels_in("add", "selftest_add"), kAddLaunches);
    expect("kernels in range 'graph'", kernels_in("graph", "selftest_add"), kGraphKernels);
    expect("kernels in range 'timed'", kernels_in("timed", "selftest_spin"), kTimedLaunches);

    expect("graph nodes", kernels_with([](const Kernel& kernel) { return kernel.graph_node != 0; }),
           kGraphKernels);
    const auto has_geometry = [](const Kernel& kernel) {
      return kernel.grid == Dimensions{kBlocks, 1, 1} &&
             kernel.block == Dimensions{kThreadsPerBlock, 1, 1};
    };
    expect("kernels with the launched geometry", kernels_with(has_geometry),
           kAddLaunches + kGraphKernels);
  }

  void check_transfers() {
    const auto bytes_in = [this](std::string_view region, std::string_view name) {
      int64_t bytes = 0;
      for (const OpId id : ops_) {
        const GpuOp& op = trace_.ops[id];
        if (op.is_transfer() && trace_.strings[op.name] == name && region_of(id) == region)
          bytes += trace_.transfers[op.detail].bytes;
      }
      return bytes;
    };
    expect("bytes to the device", bytes_in("upload", copy_operation_name(CopyKind::kHostToDevice)),
           kBytes);
    expect("bytes set", bytes_in("upload", kMemsetOperationName), kBytes);
    expect("bytes to the host", bytes_in("download", copy_operation_name(CopyKind::kDeviceToHost)),
           kBytes);
  }

  void check_order() {
    std::vector<std::string> phases;
    for (const OpId id : ops_) {
      const std::string region = region_of(id);
      if (!region.empty() && (phases.empty() || phases.back() != region)) phases.push_back(region);
    }
    const std::string order = join(phases, ", ");
    checks_.push_back(
        {"order on the GPU", order == "upload, add, graph, lead-in, timed, download", order});
    expect("operations that start before their launch", count([this](OpId id, const GpuOp& op) {
             const CallId launch = analysis_.launches()[id];
             return launch != kNone<CallId> &&
                    op.time.start + kClockSlack < trace_.calls[launch].time.start;
           }),
           0);
    Nanos host_end{};
    for (const Range& range : trace_.ranges) host_end = std::max(host_end, range.time.end);
    expect("operations that end after the host saw them done",
           count([&](OpId, const GpuOp& op) { return op.time.end > host_end + kClockSlack; }), 0);
  }

  void check_durations(const std::vector<Nanos>& event_timings) {
    size_t next = 0;
    for (const OpId id : ops_) {
      if (region_of(id) != "timed" || next == event_timings.size()) continue;
      const Nanos traced = trace_.ops[id].time.duration();
      const Nanos measured = event_timings[next++];
      checks_.push_back({fmt::format("duration {}", next),
                         std::chrono::abs(traced - measured) <=
                             kEventSlack + measured * kEventTolerancePercent / 100,
                         fmt::format("{} traced, {} between CUDA events", human_duration(traced),
                                     human_duration(measured))});
    }
  }

  const Trace& trace_;
  Analysis analysis_;
  std::vector<OpId> ops_;
  std::vector<Check> checks_;
};

}  // namespace

std::vector<Check> check_trace(const Trace& trace, const std::vector<Nanos>& event_timings) {
  return Checker(trace).run(event_timings);
}

}  // namespace gpuprof::selftest
