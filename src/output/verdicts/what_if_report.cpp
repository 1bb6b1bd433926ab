#include "output/verdicts/what_if_report.h"

#include "base/json/json.h"
#include "base/text/text.h"
#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::output {
namespace {

using analysis::replay::SpeedUp;
using analysis::replay::WhatIf;

Json what_if_json(const std::vector<SpeedUp>& speed_ups, const WhatIf& result) {
  const auto speed_up_json = [&](const SpeedUp& each) -> Json {
    const WhatIf::Matched& matched = result.matched[&each - speed_ups.data()];
    return {{"kind", SpeedUp::kKinds.at(index_of(each.kind))},
            {"pattern", each.pattern},
            {"factor", std::isinf(each.factor) ? Json() : Json(each.factor)},
            {"operations", matched.ops},
            {"gpu_ns", matched.gpu_time},
            {"host_ns", matched.host_time}};
  };
  return {{"measured_ns", result.measured},
          {"replayed_ns", result.replayed},
          {"predicted_ns", result.predicted},
          {"saving_ns", result.replayed - result.predicted},
          {"step_ns", result.steps ? Json(std::llround(result.steps->period.median)) : Json()},
          {"predicted_step_ns", result.predicted_step},
          {"next_limit", result.pace.limit().key},
          {"speed_ups", json_array(speed_ups, speed_up_json)}};
}

/// Rounded to a tenth, and never -0.
double percent_change(Nanos from, Nanos to) {
  return std::round(10 * analysis::percent((to - from).count(), from.count())) / 10 + 0.0;
}

std::vector<std::string> what_if_lines(const std::vector<SpeedUp>& speed_ups,
                                       const WhatIf& result) {
  const double error = percent_change(result.measured, result.replayed);
  const double change = percent_change(result.replayed, result.predicted);
  std::vector<std::string> lines = {
      fmt::format("Measured   {}, from the first launch to the last GPU operation",
                  human_duration(result.measured)),
      fmt::format("Replayed   {} with no change ({:+.1f}%)", human_duration(result.replayed),
                  error)};
  if (!speed_ups.empty()) {
    lines.push_back(fmt::format("Predicted  {} ({:+.1f}% against the replay)",
                                human_duration(result.predicted), change));
    if (result.steps && result.predicted_step)
      lines.push_back(fmt::format("A step     from {} to {}",
                                  human_duration(result.steps->period.median),
                                  human_duration(*result.predicted_step)));
  }
  lines.push_back(fmt::format("Limit      {}, with {:.0f}% of the time", result.pace.limit().label,
                              result.pace.percent()));
  for (size_t i = 0; i < speed_ups.size(); ++i) {
    const WhatIf::Matched& matched = result.matched[i];
    std::vector<std::string> parts;
    if (matched.ops > 0)
      parts.push_back(fmt::format("{} ({} in all)", counted(matched.ops, "GPU operation"),
                                  human_duration(matched.gpu_time)));
    if (matched.host_time > Nanos(0))
      parts.push_back(fmt::format("{} on the host", human_duration(matched.host_time)));
    lines.push_back(fmt::format("Changed    {}:{}={}: {}",
                                SpeedUp::kKinds.at(index_of(speed_ups[i].kind)),
                                speed_ups[i].pattern, speed_ups[i].factor, join(parts, ", and ")));
  }
  if (std::abs(error) > kLargestReplayErrorPercent)
    lines.emplace_back(
        "Warning    the run waited for something that the trace does not hold, so the prediction "
        "is rough");
  return lines;
}

}  // namespace

void write_what_if(const std::vector<SpeedUp>& speed_ups, const WhatIf& result,
                   const FormatOptions& options, Sink& sink) {
  if (options.format == Format::kJson)
    return sink.write(json_text(what_if_json(speed_ups, result), 2) + '\n');
  if (options.format == Format::kColumn || options.format == Format::kMarkdown) {
    std::string text;
    for (const std::string& line : what_if_lines(speed_ups, result)) {
      if (options.format == Format::kColumn)
        text += printable(line);
      else
        append_markdown(text += "- ", line);
      text += '\n';
    }
    return sink.write(text);
  }
  using enum ColumnType;
  const std::vector<Column> columns = {
      {"Measured", kDuration}, {"Replayed", kDuration}, {"Predicted", kDuration}};
  const NamedTable table{"whatif", "",
                         make_table(columns, std::vector{0}, [&](int /*only*/, Row& row) {
                           row.add(result.measured, result.replayed, result.predicted);
                         })};
  write_tables({&table, 1}, options, sink);
}

}  // namespace gpuprof::output
