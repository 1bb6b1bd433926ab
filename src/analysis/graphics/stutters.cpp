#include "analysis/graphics/stutters.h"

#include "base/text/text.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using namespace std::chrono_literals;

constexpr size_t kNeighboursEachSide = 10;
constexpr size_t kFewestNeighbours = 4;
/// Nobody sees less.
constexpr Nanos kLeastStutter = 4ms;
/// Two frames at 60 a second. So much is seen even among slow frames.
constexpr Nanos kPlainExcess = 33ms;
/// A missed refresh doubles a frame, less some jitter.
constexpr double kLeastRatio = 1.75;

class StutterFinder {
 public:
  StutterFinder(const Analysis& analysis, const FrameSeries& series)
      : analysis_(analysis), series_(series) {}

  std::vector<Stutter> find() {
    std::vector<Stutter> stutters;
    const std::vector<TimedFrame>& frames = series_.frames;
    for (size_t i = 0; i < frames.size() && frames.size() > kFewestNeighbours; ++i) {
      const Nanos time = frames[i].time.duration();
      if (time < kLeastStutter) continue;
      neighbours_.assign(&frames[i - std::min(i, kNeighboursEachSide)], &frames[i]);
      for (size_t next = i + 1; next <= std::min(i + kNeighboursEachSide, frames.size() - 1);
           ++next)
        neighbours_.push_back(frames[next]);
      const Nanos usual = median([](auto& frame) { return frame.time.duration(); });
      const Nanos excess = time - usual;
      if (excess < kLeastStutter || (time < kLeastRatio * usual && excess < kPlainExcess)) continue;
      // If many frames are nearly as slow, that is the program's pace or its beat.
      const auto like = std::ranges::count_if(
          neighbours_, [&](auto& other) { return other.time.duration() > time - excess / 2; });
      if (4 * like <= std::ssize(neighbours_)) stutters.push_back(explain({i, excess}));
    }
    return stutters;
  }

 private:
  Nanos median(auto time_of) const {
    auto values = mapped(neighbours_, [&](auto& frame) { return Nanos(time_of(frame)).count(); });
    return Nanos(std::llround(quantile(values, 0.5)));
  }

  Stutter explain(Stutter stutter) {
    const TimedFrame& frame = series_.frames[stutter.frame];
    FrameTimes extra{};
    for (size_t i = 0; i < extra.size(); ++i)
      extra.at(i) = frame.parts.at(i) - median([i](auto& other) { return other.parts.at(i); });
    // A new pipeline's first use is slow too, and a missed refresh adds a wait to any delay.
    // Neither is the cause.
    FrameTimes weighed = extra;
    weighed[FramePart::kCompile] *= 3;
    weighed[FramePart::kPresent] /= 4;
    stutter.cause = weighed.largest();
    const Nanos usual_draws = median([](auto& other) { return other.draws; });
    // Other stutters must not pass for what is usual.
    std::erase_if(neighbours_, [&](auto& other) {
      return other.time.duration() > frame.time.duration() - stutter.excess / 2;
    });
    std::vector<std::string> details = {describe(stutter, extra[stutter.cause])};
    if (frame.draws > 2 * usual_draws.count() && usual_draws.count() > 0)
      details.push_back(fmt::format("{} against {}", counted(frame.draws, "draw"),
                                    with_separators(usual_draws.count())));
    for (size_t i = 0; i < extra.size(); ++i) {
      if (id_at<FramePart>(i) != stutter.cause && extra.at(i) > stutter.excess / 4)
        details.push_back(
            fmt::format("also {} for {}", human_duration(extra.at(i)), kFrameParts.at(i).label));
    }
    stutter.detail = join(details, "; ");
    return stutter;
  }

  /// Also sets the region.
  std::string describe(Stutter& stutter, Nanos extra) const {
    PartDetail more =
        detail_of(analysis_, series_, {&series_.frames[stutter.frame], 1}, stutter.cause);
    const PartDetail usual = detail_of(analysis_, series_, neighbours_, stutter.cause);
    for (const auto& [call, time] : usual.calls) more.calls[call] -= time;
    for (const auto& [region, time] : usual.regions) more.regions[region] -= time;
    const auto [call, in_call] = longest_of(more.calls);
    const auto [region, in_region] = longest_of(more.regions, kRootRegion);
    const RegionTree& tree = analysis_.regions();
    if (in_region > extra / 2 && !is_frame(region)) stutter.region = region;
    std::string text = human_duration(extra) + " more";
    const bool is_in_call = stutter.cause != FramePart::kGpu && in_call > extra / 2;
    if (is_in_call)
      text += fmt::format("{} in {}", in_call < extra - extra / 10 ? ", mostly" : "",
                          analysis_.trace().strings[call]);
    if (!is_in_call && stutter.cause == FramePart::kBlocked)
      text += " off the CPU, asleep or preempted";
    if (stutter.region != kRootRegion)
      text += fmt::format("{} \"{}\"", is_in_call ? " within" : ", mostly in", tree.name(region));
    return text;
  }

  bool is_frame(RegionId region) const {
    return analysis_.regions().name(region) ==
           (series_.region.empty() ? kFrameName : series_.region);
  }

  const Analysis& analysis_;
  const FrameSeries& series_;
  std::vector<TimedFrame> neighbours_;
};

}  // namespace

std::vector<Stutter> find_stutters(const Analysis& analysis, const FrameSeries& series) {
  return StutterFinder(analysis, series).find();
}

PartDetail detail_of(const Analysis& analysis, const FrameSeries& series,
                     std::span<const TimedFrame> frames, FramePart part) {
  PartDetail detail;
  for (const TimedFrame& frame : frames) {
    if (part == FramePart::kGpu)
      analysis.regions().for_each_on_queues(
          series.process, frame.time,
          [&](Interval time, RegionId region) { detail.regions[region] += time.duration(); });
    for (const FrameStretch& stretch : series.stretches_in(frame.time)) {
      if (stretch.part != part) continue;
      if (stretch.call != StringId{}) detail.calls[stretch.call] += stretch.time.duration();
      for (Nanos at = stretch.time.start; at < stretch.time.end && part != FramePart::kGpu;) {
        const auto [region, until] = analysis.region_at(frame.thread, at);
        detail.regions[region] += std::min(until, stretch.time.end) - at;
        at = until;
      }
    }
  }
  for (auto& [call, time] : detail.calls) time /= std::ssize(frames);
  for (auto& [region, time] : detail.regions) time /= std::ssize(frames);
  return detail;
}

}  // namespace gpuprof::analysis
