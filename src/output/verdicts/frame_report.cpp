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
  const double mean = account.summary.time.mean;
  const bool is_even = std::abs(mean - median) <= median / 10;
  std::string text = fmt::format(
      "A frame {}takes {} ({}). {}, {:.0f}% is {}.", is_even ? "" : "typically ",
      human_duration(median),
      is_even ? rate(mean) : fmt::format("on average {}, or {}", human_duration(mean), rate(mean)),
      account.steady_stutters().empty() ? "Of the time" : "Stutters aside",
      percent_of_frame(account.usual, account.usual.parts[part]), name_of(part).label);
  if (!account.series.has_gpu_times && (part == FramePart::kGpu || account.is_paced_by_display()))
    return text +
           " With no GPU times, waits for the GPU and for the display are told by their calls "
           "alone.";
  if (account.is_paced_by_display())
    return text +
           " Presentation sets the pace; if that is the display's refresh, faster drawing will not "
           "raise the rate.";
  const analysis::Finding* first = find_first(diagnosis.findings, [](const analysis::Finding& one) {
    return one.saving.step && !one.remedy.is_guess && one.shortens_steady_state();
  });
  if (first == nullptr || static_cast<double>(first->saving.step->count()) > 0.95 * median)
    return text;
  return text + fmt::format(" {} could bring it to about {} ({}).", first->remedy.action,
                            human_duration(*first->saving.step), first->id);
}

std::string frame_outlook(const Trace& trace, const FrameAccount& account) {
  std::vector<std::string> sentences;
  if (const std::vector<analysis::Stutter> stutters = account.steady_stutters();
      !stutters.empty()) {
    const auto& worst = *std::ranges::max_element(stutters, {}, &analysis::Stutter::excess);
    const analysis::TimedFrame& frame = account.series.frames[worst.frame];
    sentences.push_back(fmt::format(
        "{} frame {} takes {}, from {}.",
        stutters.size() == 1 ? "One frame stutters:"
                             : counted(stutters.size(), "frame") + " stutter, and at worst",
        frame.number, human_duration(frame.time.duration()), name_of(worst.cause).label));
  }
  // Less is the program's shutdown.
  if (account.after >
      std::max<Nanos>(std::chrono::milliseconds(500), Nanos(account.summary.time.max)))
    sentences.push_back(
        fmt::format("No frame ends in the last {}: the program stopped drawing, or hung.",
                    human_duration(account.after)));
  if (account.other_surfaces > 0)
    sentences.push_back(fmt::format(
        "These are the frames of surface {} of process {}; gpuprof stats -r frames has {} too.",
        std::max(account.series.frames.front().surface, 1U),
        trace.processes[account.series.process].pid,
        counted(account.other_surfaces, "other surface")));
  return join(sentences, " ");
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
