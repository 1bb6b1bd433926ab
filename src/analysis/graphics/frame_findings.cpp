#include "analysis/graphics/frame_findings.h"

#include "analysis/diagnosis/findings/rules.h"
#include "analysis/graphics/frame_parts.h"
#include "analysis/graphics/main_loop.h"
#include "base/text/text.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using enum FramePart;
using replay::length_of;
using replay::to_nanos;

constexpr std::string_view kGpuBoundId = "gpu-bound";
constexpr std::string_view kHostBoundId = "host-bound";
constexpr std::string_view kFrameSyncId = "frame-sync";
constexpr std::string_view kFrameWaitId = "frame-wait";
constexpr std::string_view kCompileId = "pipeline-compile";

/// Nothing in a trace says how much faster shaders or code can be made.
constexpr Estimate kUnknownSpeedUp = {0, 0.3, 0.9};

std::vector<TimedFrame> without_stutters(const FrameSeries& series, size_t warm_up) {
  std::vector<bool> stutters(series.frames.size());
  for (const Stutter& stutter : series.stutters) stutters[stutter.frame] = true;
  std::vector<TimedFrame> frames;
  for (size_t i = warm_up; i < stutters.size(); ++i) {
    if (!stutters[i]) frames.push_back(series.frames[i]);
  }
  return frames.empty() ? series.frames : frames;
}

class FrameFaultFinder {
 public:
  FrameFaultFinder(const Analysis& analysis, const FrameAccount& account)
      : analysis_(analysis), account_(account) {}

  std::vector<Finding> find() && {
    add_stutters();
    if (!account_.is_paced_by_display()) {
      add_turns();
      if (takes(kGpu, 0.25)) add_gpu_bound();
      if (takes(kHost, 0.4)) add_host_bound();
      if (takes(kBlocked, 0.2)) add_blocking();
    }
    if (takes(kCompile, 0.05)) add_compiling();
    return std::move(findings_);
  }

 private:
  bool takes(FramePart part, double share) const {
    return length_of(usual_.parts[part]) >= share * usual_.time.mean && usual_.time.mean > 0;
  }

  /// "6.10 ms of a frame (75%)"
  std::string amount(Nanos time) const {
    return fmt::format("{} of a frame ({})", human_duration(time),
                       rules::share_of(time, to_nanos(usual_.time.mean)));
  }

  /// `cost` is that of one frame. No frame gets shorter than `floor`.
  Finding& add(std::string_view id, Nanos cost, Nanos floor, std::string action, Estimate gain) {
    const auto saved = [&](double share) {
      return std::clamp(usual_.time.mean - length_of(floor), 0.0, share * length_of(cost));
    };
    const auto in_all = [&](double share) {
      return to_nanos(saved(share) * static_cast<double>(usual_.time.count));
    };
    Finding finding{.id = id,
                    .cost = cost * usual_.time.count,
                    .example = usual_frames_[usual_frames_.size() / 2].time};
    finding.remedy = {.action = std::move(action), .is_guess = gain.poor == 0};
    finding.saving = {
        in_all(gain.poor), in_all(gain.likely), in_all(gain.good),
        to_nanos(account_.summary.time.median * (1 - saved(gain.likely) / usual_.time.mean)), true};
    return findings_.emplace_back(std::move(finding));
  }

  /// A sentence on the largest regions. Sets the finding's if one has most of the time.
  std::string name_regions(const PartDetail& detail, Nanos whole, Finding& finding) const {
    constexpr size_t kMostNamed = 3;
    const RegionTree& tree = analysis_.regions();
    std::vector<std::pair<RegionId, Nanos>> regions(detail.regions.begin(), detail.regions.end());
    std::erase_if(regions, [&](auto& entry) {
      return entry.first == kRootRegion || tree.name(entry.first) == kFrameName ||
             entry.second < whole / 10;
    });
    sort_largest_first(regions, [](auto& entry) { return entry.second; });
    if (regions.empty()) return {};
    if (regions.front().second > whole / 2) finding.region = regions.front().first;
    regions.resize(std::min(regions.size(), kMostNamed));
    return fmt::format(" The largest regions: {}.",
                       join(mapped(regions,
                                   [&](auto& entry) {
                                     return fmt::format("\"{}\" ({})",
                                                        printable(tree.name(entry.first)),
                                                        human_duration(entry.second));
                                   }),
                            ", "));
  }

  PartDetail detail(FramePart part) const {
    return detail_of(analysis_, account_.series, usual_frames_, part);
  }
  std::string_view longest_call(const PartDetail& of) const {
    return analysis_.trace().strings[longest_of(of.calls).first];
  }

  void add_gpu_bound() {
    const bool is_timed = account_.series.has_gpu_times;
    const Nanos work = is_timed ? usual_.gpu_busy : usual_.parts[kGpu];
    Finding& finding = add(kGpuBoundId, work, to_nanos(usual_.time.mean) - usual_.parts[kGpu],
                           "Giving the GPU less to do", kUnknownSpeedUp);
    finding.cost = usual_.parts[kGpu] * usual_.time.count;
    const PartDetail where = detail(kGpu);
    const std::string regions = name_regions(where, work, finding);
    finding.evidence = fmt::format(
        "The thread waits for the GPU for {}, mostly in {}.{}{}", amount(usual_.parts[kGpu]),
        longest_call(where),
        is_timed ? fmt::format(" The GPU works for {}.", human_duration(work)) : "", regions);
    finding.advice = fmt::format(
        "Draw less, at a lower resolution or with cheaper shaders. {}",
        regions.empty() ? "Debug labels, with -t vulkan-annotations or opengl-annotations, show "
                          "which passes take the time."
                        : "gpuprof regions has the GPU time of every label.");
    finding.metrics = {{"wait_ns", usual_.parts[kGpu].count()}, {"gpu_busy_ns", work.count()}};
  }

  void add_host_bound() {
    const Nanos work = usual_.parts[kHost];
    Finding& finding =
        add(kHostBoundId, work, usual_.gpu_busy, "Speeding up the host's work", kUnknownSpeedUp);
    finding.evidence = fmt::format("The thread works for {}{}.", amount(work),
                                   account_.series.has_gpu_times
                                       ? ", and the GPU for " + human_duration(usual_.gpu_busy)
                                       : "");
    finding.evidence += name_regions(detail(kHost), work, finding);
    finding.advice =
        "Make fewer, larger draws, record commands on several threads, or move other work off this "
        "thread. --sample process-tree shows which functions take the time.";
    finding.metrics = {{"host_ns", work.count()}};
  }

  /// Each waits for the other in every frame, so the two could overlap.
  void add_turns() {
    const Nanos gpu_idle = to_nanos(usual_.time.mean) - usual_.gpu_busy;
    const Nanos gain = std::min({usual_.parts[kGpu], usual_.parts[kHost], gpu_idle});
    if (!account_.series.has_gpu_times || length_of(gain) < 0.15 * usual_.time.mean) return;
    Finding& finding = add(kFrameSyncId, gain, usual_.gpu_busy,
                           "Preparing the next frame while the GPU draws", {0.3, 0.9, 1});
    finding.evidence = fmt::format(
        "The host and the GPU take turns: the thread waits in {} for {}, and the GPU is idle for "
        "{}.",
        longest_call(detail(kGpu)), amount(usual_.parts[kGpu]), human_duration(gpu_idle));
    finding.advice =
        "Keep two frames in flight: give each its own buffers and fence, and wait for the frame "
        "before last. Read results back a frame later.";
    finding.metrics = {{"wait_ns", usual_.parts[kGpu].count()}, {"gpu_idle_ns", gpu_idle.count()}};
  }

  void add_blocking() {
    const PartDetail where = detail(kBlocked);
    const Nanos time = usual_.parts[kBlocked];
    const bool is_known = longest_of(where.calls).second > time / 2;
    const std::string_view call = longest_call(where);
    // The codecs have findings of their own.
    if (is_known && graphics_purpose(call) >= GraphicsPurpose::kDecode) return;
    Finding& finding = add(kFrameWaitId, time, usual_.gpu_busy, "Not waiting", {0, 0.8, 1});
    finding.evidence =
        is_known
            ? fmt::format("The thread is blocked for {}, mostly in {}.", amount(time), call)
            : fmt::format("The thread is off the CPU for {}, asleep or preempted.", amount(time));
    finding.evidence += name_regions(where, time, finding);
    finding.advice = fmt::format(
        "If this limits the frame rate on purpose, all is well. Otherwise move what it waits for "
        "to another thread, or start it sooner.{}",
        analysis_.trace().os_calls.empty() ? " With osrt in --trace, gpuprof names the call." : "");
    finding.metrics = {{"blocked_ns", time.count()}};
  }

  void add_compiling() {
    const Nanos time = usual_.parts[kCompile];
    Finding& finding =
        add(kCompileId, time, usual_.gpu_busy, "Making pipelines once", {0.5, 0.95, 1});
    finding.evidence = fmt::format("Compiling takes {}, mostly in {}.", amount(time),
                                   longest_call(detail(kCompile)));
    finding.advice = "Make pipelines and programs once, when loading, and keep them.";
    finding.metrics = {{"compile_ns", time.count()}};
  }

  void add_stutters() {
    constexpr std::array kAdvice = {
        "Spread that work over several frames, or cap what one frame may draw.",
        "Spread that work over several frames, or move it to another thread. With --sample "
        "process-tree, stats --region Frame --slowest 1% -r cpu_flat names its functions.",
        "The display or the compositor held the frame back. Try one more swapchain image, or "
        "another present mode.",
        "Make pipelines while loading or on another thread, and keep a pipeline cache on disk.",
        "Move sleeps, file access and locks off the thread that draws."};
    const std::vector<Stutter> all = account_.steady_stutters();
    for (size_t part = 0; part < kFrameParts.size(); ++part) {
      const auto stutters =
          filtered(all, [part](auto& one) { return index_of(one.cause) == part; });
      if (stutters.empty()) continue;
      const Stutter& worst = *std::ranges::max_element(stutters, {}, &Stutter::excess);
      const TimedFrame& frame = account_.series.frames[worst.frame];
      const Nanos cost = total_time(stutters, [](const Stutter& one) { return one.excess; });
      Finding finding{.id = kStutterId,
                      .cost = cost,
                      .region = worst.region,
                      .advice = kAdvice.at(part),
                      .metrics = {{"frames", std::ssize(stutters)},
                                  {"worst_frame", frame.number},
                                  {"max_ns", frame.time.duration().count()},
                                  {"median_ns", (frame.time.duration() - worst.excess).count()}},
                      .example = frame.time,
                      .form = kFrameParts.at(part).key,
                      .remedy = {"Removing the stutters"},
                      .saving = {cost / 2, cost, cost}};
      finding.evidence =
          fmt::format("{} {} from {}. {} {} takes {}: {}.", counted(stutters.size(), "frame"),
                      stutters.size() == 1 ? "stutters" : "stutter", kFrameParts.at(part).label,
                      stutters.size() == 1 ? "Frame" : "The worst, frame",
                      fmt::format("{}{}", frame.number, stutters.size() == 1 ? "" : ","),
                      human_duration(frame.time.duration()), printable(worst.detail));
      findings_.push_back(std::move(finding));
    }
  }

  const Analysis& analysis_;
  const FrameAccount& account_;
  const FrameSummary& usual_ = account_.usual;
  const std::vector<TimedFrame> usual_frames_ = without_stutters(account_.series, account_.warm_up);
  std::vector<Finding> findings_;
};

/// How long the process lived on, as far as the recording shows.
Nanos time_after(const Trace& trace, ProcessId process, Nanos last_present) {
  const std::optional<Interval>& life = trace.processes[process].details.life;
  return life ? std::max(life->end - last_present, Nanos(0)) : Nanos(0);
}

}  // namespace

std::vector<std::string_view> frame_finding_ids() {
  return {kGpuBoundId, kHostBoundId, kFrameSyncId, kFrameWaitId, kCompileId, kStutterId};
}

bool FrameAccount::is_paced_by_display() const {
  // No display refreshes more often than this.
  constexpr double kShortestRefresh = 2e6;
  return usual.time.mean >= kShortestRefresh &&
         length_of(usual.parts[kPresent]) >= usual.time.mean / 4;
}

std::optional<FrameAccount> account_for_frames(const Analysis& analysis) {
  std::vector<FrameSeries> all = find_frames(analysis);
  if (all.empty()) return std::nullopt;
  FrameSeries& series = all.front();
  const Nanos last_present = series.frames.back().time.end;
  if (series.region.empty() && !presents_are_main_loop(analysis)) return std::nullopt;
  Steps steps{.times = mapped(series.frames, [](const TimedFrame& frame) { return frame.time; })};
  steps.summarize_periods();
  const FrameSummary steady(std::span(series.frames).subspan(steps.warm_up));
  const FrameSummary usual(without_stutters(series, steps.warm_up));
  return FrameAccount{std::move(series),
                      steps.warm_up,
                      steady,
                      usual,
                      all.size() - 1,
                      analysis.trace().holds_selection()
                          ? Nanos(0)
                          : time_after(analysis.trace(), all.front().process, last_present)};
}

std::vector<Finding> find_frame_faults(const Analysis& analysis, const FrameAccount& account) {
  return FrameFaultFinder(analysis, account).find();
}

}  // namespace gpuprof::analysis
