#include "analysis/kernels/kernel_limit.h"

#include "analysis/kernels/counter_join.h"
#include "analysis/kernels/roofline.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// Accesses, beside the fewest that could serve the same threads.
struct AccessCount {
  double actual = 0;
  double ideal = 0;

  /// Stencils and unaligned rows stay under this, and gain little from a new layout.
  bool is_wasteful() const { return ideal > 0 && actual >= 1.5 * ideal; }
  double times() const { return actual / ideal; }
};

class LimitJudge {
 public:
  LimitJudge(const KernelCounters& counters, const Roofline& roofline)
      : counters_(counters), roofline_(roofline) {}

  KernelLimit judge() {
    limit_.useful_fraction = std::max(compute_, memory_) / 100;
    limit_.evidence =
        fmt::format("ncu measured {:.0f}% of peak compute and {:.0f}% of peak memory throughput",
                    compute_, memory_);
    if (const auto intensity = roofline_.flops_per_byte(); intensity > 0)
      limit_.evidence += fmt::format(", at {:.2f} FLOP/byte", intensity.value_or(0));
    limit_.evidence += '.';
    if (roofline_.bound() == "compute") {
      blame_compute();
    } else if (!blame_access_pattern()) {
      roofline_.bound() == "memory" ? blame_bandwidth() : blame_latency();
    }
    limit_.useful_fraction = std::clamp(limit_.useful_fraction, 0.0, 1.0);
    return limit_;
  }

 private:
  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    limit_.evidence += " " + fmt::format(format, std::forward<Args>(args)...);
  }

  AccessCount accesses(const std::string& name, const std::string& older_name) const {
    const std::string& known = counters_.find(name) ? name : older_name;
    return {value_or(counters_.metrics, known), value_or(counters_.metrics, known + "_ideal")};
  }
  bool is_dram_busiest() const { return dram_ >= kBusyPercent && dram_ >= memory_ - 5; }
  bool leaves_sms_empty() const {
    return shape_.blocks > 0 && shape_.blocks < counters_.gpu.sm_count;
  }

  void blame_compute() {
    limit_.bound = KernelBound::kCompute;
    const double reached = roofline_.flops_per_second.value_or(0);
    const double peak = roofline_.peak_flops_per_second.value_or(0);
    if (peak > 0)
      say("It does {:.0f} GFLOP/s, where the peak for {} is {:.0f}.", reached / 1e9,
          roofline_.precision, peak / 1e9);
    if (roofline_.precision == "FP64" && reached >= 0.2 * peak) {
      limit_.advice =
          "Use float where it is precise enough, and look for constants such as 1.0 that make an "
          "expression double.";
    } else if (roofline_.precision.ends_with("tensor") && reached >= 0.4 * peak) {
      limit_.advice =
          "The tensor cores are busy, so only less work or a narrower type makes it faster.";
    } else if (peak > 0 && reached >= 0.5 * peak) {
      limit_.advice =
          "Do less arithmetic, use a narrower type, or move matrix products to the tensor cores.";
    } else {
      limit_.advice =
          "Run fewer instructions: look for index arithmetic, divisions, conversions and divergent "
          "branches on ncu's source page.";
    }
  }

  bool blame_access_pattern() {
    if (memory_ < compute_ || (memory_ < kBusyPercent && leaves_sms_empty())) return false;
    // A wavefront moves up to four sectors.
    const bool is_mostly_shared = 4 * shared_.actual > global_.actual;
    const AccessCount& busiest = is_mostly_shared ? shared_ : global_;
    if (!busiest.is_wasteful()) return false;
    double useful = std::max(memory_ / busiest.times(), is_mostly_shared ? dram_ : 0);
    if (is_mostly_shared && is_dram_busiest()) return false;
    if (!is_mostly_shared) {
      // The caches may serve the extra sectors, and then DRAM moves no more than it must.
      const double moved = roofline_.bytes_per_second.value_or(0) * counters_.seconds().value_or(0);
      const AccessCount dram{moved / 32, global_.ideal};
      if (is_dram_busiest() && !dram.is_wasteful()) return false;
      useful = std::max(useful, dram_ / std::max(1.0, dram.times()));
    }
    limit_.bound = KernelBound::kUncoalesced;
    limit_.useful_fraction = std::max(compute_, useful) / 100;
    if (is_mostly_shared) {
      say("Bank conflicts make it access shared memory {:.1f} times as often as it needs to.",
          shared_.times());
      limit_.advice =
          "Pad or swizzle the shared arrays, as in tile[32][33], so that a warp's threads use "
          "different banks.";
    } else {
      say("Its global loads and stores touch {:.1f} times the sectors that coalesced ones would.",
          global_.times());
      limit_.advice =
          "Have neighbouring threads access neighbouring addresses: index the last dimension with "
          "threadIdx.x, use a struct of arrays, or go through shared memory.";
    }
    return true;
  }

  void blame_bandwidth() {
    limit_.bound = KernelBound::kBandwidth;
    if (roofline_.bytes_per_second && roofline_.peak_bytes_per_second)
      say("DRAM moves {}/s of {}/s.", human_bytes(*roofline_.bytes_per_second),
          human_bytes(*roofline_.peak_bytes_per_second));
    const bool is_cache = dram_ > 0 && !is_dram_busiest();
    if (is_cache)
      say("The caches or shared memory are busier than DRAM, which is at {:.0f}%.", dram_);
    if (global_.is_wasteful() && is_dram_busiest())
      say("Its accesses are uncoalesced, with {:.1f} times the sectors needed, but the caches "
          "absorb that.",
          global_.times());
    if (!counters_.find("memory_l2_theoretical_sectors_global") && global_.actual == 0)
      say("The report does not tell whether its accesses are coalesced; ncu's raw page of --set "
          "full does.");
    limit_.advice = is_cache ? "Load less often: keep reused values in registers, and use wider "
                               "loads such as float4."
                             : "Move fewer bytes: fuse it with the kernels beside it, use a "
                               "narrower type, or reuse data while it is on the chip.";
  }

  /// The commonest reason for which warps wait, if it has a remedy.
  void blame_stall() {
    constexpr std::string_view kPrefix = "smsp__average_warps_issue_stalled_";
    constexpr auto kStalls = std::to_array<std::array<std::string_view, 3>>({
        {"long_scoreboard_", "for global memory",
         "Have each thread start several loads before it uses one, by unrolling or with wider "
         "loads."},
        {"short_scoreboard_", "for shared memory or special functions",
         "Keep reused values in registers, and give each thread independent work."},
        {"barrier_", "at barriers",
         "Use fewer __syncthreads(), smaller blocks or warp shuffles, and even out the work before "
         "each barrier."},
    });
    double total = 0;
    std::pair<double, std::string_view> most;
    for (const auto& [name, warps] : counters_.metrics) {
      if (!name.starts_with(kPrefix) || !name.ends_with("_per_issue_active.ratio")) continue;
      total += warps;
      most = std::max(most, {warps, std::string_view(name).substr(kPrefix.size())});
    }
    for (const auto& stall : kStalls) {
      if (!most.second.starts_with(stall[0]) || most.first <= 0.3 * total) continue;
      say("Its warps wait {} for {:.0f}% of their time.", stall[1], 100 * most.first / total);
      limit_.advice = stall[2];
    }
  }

  void blame_latency() {
    limit_.bound = KernelBound::kLatency;
    if (leaves_sms_empty()) {
      say("Its grid has {} for {} SMs.", counted(shape_.blocks, "block"), counters_.gpu.sm_count);
      limit_.advice = "Launch more blocks, by splitting the work more finely or batching launches.";
      return;
    }
    limit_.advice =
        "Give each thread more independent work, and see where warps stall on ncu's source page.";
    blame_stall();
    const std::optional<Occupancy> occupancy = occupancy_of(counters_);
    if (!occupancy || occupancy->fraction >= 0.5) return;
    say("Its occupancy is at most {:.0f}%, limited by {}.", 100 * occupancy->fraction,
        label(occupancy->limiter));
    limit_.advice +=
        fmt::format(" More warps would hide the waits too: {}.",
                    occupancy->limiter == OccupancyLimiter::kBlockSize ? "change the block size"
                    : occupancy->limiter == OccupancyLimiter::kRegisters
                        ? "use fewer registers, with __launch_bounds__"
                        : "use less shared memory");
  }

  const KernelCounters& counters_;
  const Roofline& roofline_;
  const double compute_ = roofline_.compute_percent.value_or(0);
  const double memory_ = roofline_.memory_percent.value_or(0);
  const double dram_ =
      value_or(counters_.metrics, "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed");
  const LaunchShape shape_ = shape_of(counters_);
  const AccessCount global_ =
      accesses("memory_l2_theoretical_sectors_global", "memory_l2_sectors_global");
  const AccessCount shared_ = accesses("memory_l1_wavefronts_shared", "memory_l1_sectors_shared");
  KernelLimit limit_;
};

}  // namespace

std::string_view label(KernelBound bound) {
  constexpr std::array kLabels = {"compute", "bandwidth", "uncoalesced access", "latency"};
  return kLabels.at(static_cast<size_t>(bound));
}

std::optional<KernelLimit> limit_of(const KernelCounters& counters) {
  const Roofline roofline = roofline_of(counters);
  if (!roofline.bound()) return std::nullopt;
  return LimitJudge(counters, roofline).judge();
}

std::optional<KernelLimit> limit_from_counters(const Trace& trace, StringId kernel) {
  std::vector<const KernelCounters*> measured;
  for (const KernelCounters& counters : counters_of(trace)) {
    if (counters.kernel == trace.strings[kernel] && roofline_of(counters).bound())
      measured.push_back(&counters);
  }
  if (measured.empty()) return std::nullopt;
  // One kernel may have another limit at each size, so take the size that has the most time.
  std::map<std::pair<int64_t, int64_t>, Nanos> time_by_size;
  const auto size_of = [](const LaunchShape& shape) {
    return std::pair(shape.blocks, shape.threads);
  };
  Nanos total{};
  for (const GpuOp& op : trace.ops) {
    if (op.kind != OpKind::kKernel || op.name != kernel) continue;
    add_to(time_by_size[size_of(shape_of(trace.kernels[op.row]))], op.time.duration());
    add_to(total, op.time.duration());
  }
  const auto time_of = [&](const KernelCounters* one) {
    return value_or(time_by_size, size_of(shape_of(*one)));
  };
  const KernelCounters& chosen = **std::ranges::max_element(measured, {}, time_of);
  std::optional<KernelLimit> limit = limit_of(chosen);
  if (limit && shape_of(chosen).blocks > 0 && time_of(&chosen) < total / 2)
    limit->evidence += fmt::format(
        " That was a launch of {}, and most of the kernel's time is in launches of other sizes.",
        counted(shape_of(chosen).blocks, "block"));
  return limit;
}

}  // namespace gpuprof::analysis
