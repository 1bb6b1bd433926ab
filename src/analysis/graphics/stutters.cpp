#include "analysis/graphics/stutters.h"

#include "analysis/graphics/frame_parts.h"
#include "base/text/text.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using namespace std::chrono_literals;

constexpr size_t kNeighboursEachSide = 30;
constexpr size_t kFewestNeighbours = 4;
/// A little below the median, so that the slow frames count even if every other frame is one.
constexpr double kUsualQuantile = 0.4;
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
    const std::span frames = series_.frames;
    for (size_t i = 0; i < frames.size(); ++i) {
      const Nanos time = frames[i].time.duration();
      if (time < kLeastStutter) continue;
      const std::array sides = {
          frames.first(i).last(std::min(i, kNeighboursEachSide)),
          frames.subspan(i + 1).first(std::min(frames.size() - i - 1, kNeighboursEachSide))};
      // After a lasting change of pace, one side is as slow.
      Nanos usual{};
      for (const auto side : sides) {
        if (side.size() >= kFewestNeighbours) usual = std::max(usual, usual_time(side));
      }
      const Nanos excess = time - usual;
      if (usual == Nanos(0) || excess < kLeastStutter ||
          (time < kLeastRatio * usual && excess < kPlainExcess))
        continue;
      // Other stutters must not pass for what is usual.
      neighbours_.clear();
      for (const auto side : sides)
        append(neighbours_, filtered(side, [&](auto& other) {
                 return other.time.duration() < time - excess / 2;
               }));
      stutters.push_back(explain({i, excess}));
    }
    return stutters;
  }

 private:
  static Nanos usual_time(std::span<const TimedFrame> frames) {
    auto times =
        mapped(frames, [](const TimedFrame& frame) { return frame.time.duration().count(); });
    return Nanos(std::llround(quantile(times, kUsualQuantile)));
  }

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

}  // namespace gpuprof::analysis
