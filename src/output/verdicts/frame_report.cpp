#include "output/verdicts/frame_report.h"

#include "base/text/text.h"

namespace gpuprof::output {
namespace {

using analysis::FrameAccount;
using analysis::FramePart;
using analysis::frames_per_second;
using analysis::kFrameParts;

double percent_of_frame(const analysis::FrameSummary& summary, Nanos time) {
  return analysis::percent(time.count(), std::llround(summary.time.mean));
}

std::string rate(double frame_time) {
  const double per_second = frames_per_second(std::max(frame_time, 1.0));
  return fmt::format("{:.{}f} a second", per_second, per_second < 100 ? 1 : 0);
}

Json parts_json(const analysis::FrameTimes& parts) {
  Json json;
  for (size_t i = 0; i < parts.size(); ++i) json[std::string(kFrameParts.at(i).key)] = parts.at(i);
  return json;
}

}  // namespace

std::string frame_verdict(const analysis::Diagnosis& diagnosis) {
  const FrameAccount& account = *diagnosis.frames;
  const double median = account.summary.time.median;
  const FramePart part = account.usual.parts.largest();
  std::string text = fmt::format(
      "A frame takes {} ({}). Of that, {:.0f}% is {}.", human_duration(median), rate(median),
      percent_of_frame(account.usual, account.usual.parts[part]), name_of(part).label);
  if (percent_of_frame(account.usual, account.usual.parts[FramePart::kPresent]) >= 25)
    return text + (account.series.has_gpu_times
                       ? " Presentation sets the pace, so faster drawing would not raise the rate."
                       : " With no GPU times, a wait for presentation may be one for the GPU.");
  const analysis::Finding* first = find_first(diagnosis.findings, [](const analysis::Finding& one) {
    return one.saving.step && !one.remedy.is_guess && one.shortens_steady_state();
  });
  if (first == nullptr || static_cast<double>(first->saving.step->count()) > 0.95 * median)
    return text;
  return text + fmt::format(" {} could bring it to about {} ({}).", first->remedy.action,
                            human_duration(*first->saving.step), first->id);
}

std::string frame_outlook(const analysis::Diagnosis& diagnosis) {
  const FrameAccount& account = *diagnosis.frames;
  const std::vector<analysis::Stutter> stutters = account.steady_stutters();
  if (stutters.empty()) return {};
  const analysis::Stutter& worst =
      *std::ranges::max_element(stutters, {}, &analysis::Stutter::excess);
  const analysis::TimedFrame& frame = account.series.frames[worst.frame];
  return fmt::format(
      "{}rame {} takes {}, from {}.",
      stutters.size() == 1 ? "One frame stutters: f"
                           : counted(stutters.size(), "frame") + " stutter, and at worst f",
      frame.number, human_duration(frame.time.duration()), name_of(worst.cause).label);
}

std::vector<std::pair<std::string_view, std::string>> frame_overview(const FrameAccount& account) {
  const analysis::FrameSummary& summary = account.summary;
  const double slowest = analysis::FrameSummary(summary.slowest).time.mean;
  std::vector<analysis::Origin::Part> parts;
  for (size_t i = 0; i < kFrameParts.size(); ++i)
    parts.push_back({std::string(kFrameParts.at(i).label),
                     percent_of_frame(account.usual, account.usual.parts.at(i)) / 100});
  sort_largest_first(parts, [](const auto& part) { return part.share; });
  std::vector<std::pair<std::string_view, std::string>> items = {
      {"Frames",
       fmt::format(
           "{}{}{}: median {}, 99th percentile {}, slowest 1% {} ({})",
           with_separators(std::ssize(account.series.frames)),
           account.series.region.empty() ? "" : " of \"" + printable(account.series.region) + '"',
           account.warm_up > 0 ? fmt::format(", of which {} warm up", account.warm_up) : "",
           human_duration(summary.time.median), human_duration(summary.p99),
           human_duration(slowest), rate(slowest))},
      {"Thread", list_shares(parts, parts.size(), 0.01)}};
  if (account.series.has_gpu_times)
    items.emplace_back(
        "Queues",
        fmt::format("at work for {} of a frame ({:.0f}%)", human_duration(account.usual.gpu_busy),
                    percent_of_frame(account.usual, account.usual.gpu_busy)));
  return items;
}

Json frames_json(const Trace& trace, const std::optional<FrameAccount>& account) {
  if (!account) return {};
  const analysis::FrameSeries& series = account->series;
  const analysis::FrameSummary& summary = account->summary;
  const auto stutter_json = [&](const analysis::Stutter& stutter) -> Json {
    const analysis::TimedFrame& frame = series.frames[stutter.frame];
    return {{"frame", frame.number},
            {"start_ns", frame.time.start},
            {"time_ns", frame.time.duration()},
            {"excess_ns", stutter.excess},
            {"cause", name_of(stutter.cause).key},
            {"detail", stutter.detail}};
  };
  return {{"pid", trace.processes[series.process].pid},
          {"count", series.frames.size()},
          {"warm_up", account->warm_up},
          {"region", unless_empty(series.region)},
          {"fps", frames_per_second(std::max(summary.time.mean, 1.0))},
          {"mean_ns", summary.time.mean},
          {"median_ns", summary.time.median},
          {"p99_ns", summary.p99},
          {"slowest_1_percent_ns", analysis::FrameSummary(summary.slowest).time.mean},
          {"usual_by_part", parts_json(account->usual.parts)},
          {"gpu_busy_ns", series.has_gpu_times ? Json(account->usual.gpu_busy) : Json()},
          {"stutters", json_array(account->steady_stutters(), stutter_json)}};
}

Json frame_strip_json(const std::optional<FrameAccount>& account) {
  if (!account) return {};
  const analysis::FrameSeries& series = account->series;
  const auto frame_json = [](const analysis::TimedFrame& frame) {
    Json row = {frame.number, frame.time.start};
    for (const Nanos time : frame.parts) row += time;
    return row;
  };
  const auto stutter_json = [](const analysis::Stutter& stutter) -> Json {
    return {{"index", stutter.frame},
            {"text", fmt::format("{}: {}", name_of(stutter.cause).label, stutter.detail)}};
  };
  return {{"parts", json_array(kFrameParts, [](auto& part) { return part.label; })},
          {"median", account->summary.time.median},
          {"frames", json_array(series.frames, frame_json)},
          {"stutters", json_array(series.stutters, stutter_json)}};
}

}  // namespace gpuprof::output
