#include "analysis/graphics/frames.h"

#include "base/text/text.h"
#include "model/graphics.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::FrameSeries;
using analysis::FrameSummary;
using analysis::TimedFrame;

/// A statistic of a surface's frames, or one frame.
struct FrameRow {
  const FrameSeries* series;
  std::string_view what;
  double time;
  /// Set for a mean.
  std::optional<FrameSummary> summary = std::nullopt;
  const TimedFrame* frame = nullptr;
  const analysis::Stutter* stutter = nullptr;
};

constexpr std::array kPartColumns = {"GPU Wait", "Host", "Present Wait", "Compile", "Blocked"};
static_assert(kPartColumns.size() == analysis::kFrameParts.size());

void add_place_columns(std::vector<Column>& columns, const std::vector<FrameSeries>& all) {
  append(columns, {{"Pid", kId, 0, shown_if(all.size() > 1)},
                   {"Surface", kId, 0, shown_if(all.size() > 1)}});
}

void add_place(Row& row, const Trace& trace, const FrameSeries& series) {
  row.add(known_pid(trace.processes[series.process]));
  row.add_if(series.frames[0].surface != 0, series.frames[0].surface);
}

std::string describe_mean(const FrameSummary& summary) {
  const analysis::FramePart part = summary.parts.largest();
  return fmt::format(
      "{:.0f}% is {}",
      100 * static_cast<double>(summary.parts[part].count()) / std::max(summary.time.mean, 1.0),
      name_of(part).label);
}

void fill_frames_row(const Trace& trace, const FrameRow& item, Row& row) {
  add_place(row, trace, *item.series);
  row.add(item.what);
  item.summary ? row.add(item.summary->time.count) : row.add(kMissing);
  item.frame != nullptr ? row.add(item.frame->number, item.frame->time.start) : row.add_missing(2);
  row.add(item.time, analysis::frames_per_second(item.time));
  if (item.stutter != nullptr) {
    row.add(name_of(item.stutter->cause).key, item.stutter->detail,
            fmt::format("{}: {}", name_of(item.stutter->cause).label, item.stutter->detail),
            item.stutter->excess);
  } else {
    row.add("", "", item.summary ? describe_mean(*item.summary) : "", kMissing);
  }
  if (!item.summary && item.frame == nullptr) return row.add_missing(kPartColumns.size() + 1);
  for (const Nanos time : item.summary ? item.summary->parts : item.frame->parts) row.add(time);
  row.add_if(item.series->has_gpu_times,
             item.summary ? item.summary->gpu_busy : item.frame->gpu_busy);
}

std::string note_on(const Trace& trace, const std::vector<FrameSeries>& all) {
  if (all.empty())
    return has_graphics(trace)
               ? "The trace has no whole frame, which takes two presents. If the program does not "
                 "present, put a range or a queue label around each frame, and name it with --step."
               : "The trace has no frames. Record with -t vulkan or -t opengl.";
  std::vector<std::string> notes;
  if (!all.front().region.empty())
    notes.push_back(
        fmt::format("A frame runs from one \"{}\" to the next.", printable(all.front().region)));
  if (!all.front().has_gpu_times)
    notes.emplace_back("With no GPU times, a wait for presentation may be one for the GPU.");
  return join(notes, " ");
}

/// The rows point into the series.
Table keeping(std::shared_ptr<const std::vector<FrameSeries>> all, const Trace& trace,
              Table table) {
  table.note = note_on(trace, *all);
  table.fill = [all = std::move(all), fill = std::move(table.fill)](size_t index, Row& row) {
    fill(index, row);
  };
  return table;
}

}  // namespace

Table frames(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  const auto all = std::make_shared<const std::vector<FrameSeries>>(find_frames(analysis));
  std::vector<FrameRow> rows;
  for (const FrameSeries& series : *all) {
    const FrameSummary whole(series.frames);
    const FrameSummary slowest(whole.slowest);
    append(rows, {{&series, "mean", whole.time.mean, whole},
                  {&series, "median", whole.time.median},
                  {&series, "p90", whole.p90},
                  {&series, "p95", whole.p95},
                  {&series, "p99", whole.p99},
                  {&series, "slowest 1%", slowest.time.mean, slowest}});
    for (const analysis::Stutter& stutter : series.stutters) {
      const TimedFrame& frame = series.frames[stutter.frame];
      rows.push_back({&series, "stutter", static_cast<double>(frame.time.duration().count()),
                      std::nullopt, &frame, &stutter});
    }
  }
  std::vector<Column> columns;
  add_place_columns(columns, *all);
  append(columns, {{"What"},
                   {"Frames", kCount, 1},
                   {"Frame", kId},
                   {"Start", kTimestamp, 2},
                   {"Time", kDuration},
                   {"FPS", kDecimal},
                   for_machines("Cause"),
                   for_machines("Detail"),
                   for_people("Why"),
                   for_machines("Excess", kDuration)});
  for (const char* name : kPartColumns) columns.push_back(for_machines(name, kDuration));
  columns.push_back(for_machines("GPU Busy", kDuration));
  return keeping(all, trace, make_table(columns, std::move(rows), [&trace](auto& item, Row& row) {
                   fill_frames_row(trace, item, row);
                 }));
}

Table frame_trace(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  const auto all = std::make_shared<const std::vector<FrameSeries>>(find_frames(analysis));
  std::vector<FrameRow> rows;
  for (const FrameSeries& series : *all) {
    const size_t first = rows.size();
    for (const TimedFrame& frame : series.frames)
      rows.push_back({&series, "", 0, std::nullopt, &frame});
    for (const analysis::Stutter& stutter : series.stutters)
      rows[first + stutter.frame].stutter = &stutter;
  }
  std::vector<Column> columns;
  add_place_columns(columns, *all);
  append(columns, {{"Frame", kId}, {"Start", kTimestamp, 3}, {"Time", kDuration}});
  for (const char* name : kPartColumns) columns.push_back({name, kDuration, 1});
  append(columns, {{"GPU Busy", kDuration, 2}, {"Draws", kCount, 4}, {"Stutter"}});
  return keeping(all, trace, make_table(columns, std::move(rows), [&trace](auto& item, Row& row) {
                   const TimedFrame& frame = *item.frame;
                   add_place(row, trace, *item.series);
                   row.add(frame.number, frame.time.start, frame.time.duration());
                   for (const Nanos time : frame.parts) row.add(time);
                   row.add_if(item.series->has_gpu_times, frame.gpu_busy);
                   row.add(frame.draws,
                           item.stutter != nullptr ? name_of(item.stutter->cause).key : "");
                 }));
}

}  // namespace gpuprof::output::reports
