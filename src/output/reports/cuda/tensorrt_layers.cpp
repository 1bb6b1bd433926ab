
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/core/statistics.h"
#include "analysis/tensorrt/layer_link.h"
#include "base/text/text.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

/// C++ names hold commas.
constexpr std::string_view kNameSeparator = "; ";

struct LayerRow {
  analysis::LayerWork layer;
  std::string kernel_names = {};
  std::string short_kernel_names = {};
  const LayerInfo* info = nullptr;
  std::string match = {};
};

void fill_layer_row(const LayerRow& item, Nanos all_time, Row& row) {
  const LayerTime& time = item.layer.time;
  time.total ? row.add(analysis::percent(time.total->count(), all_time.count()))
             : row.add(kMissing);
  row.add(time.total, time.runs, time.mean, time.median);
  const std::optional<analysis::GpuWork>& work = item.layer.work;
  work ? row.add(work->kernels, work->kernel_time) : row.add_missing(2);
  row.add(time.name, unless_empty(item.match));
  if (const LayerInfo* info = item.info) {
    row.add(unless_empty(info->type), unless_empty(info->precision),
            unless_empty(info->output_precision), unless_empty(info->tactic));
    row.add_if(!info->onnx_nodes.empty(), join(info->onnx_nodes, kNameSeparator));
  } else {
    row.add_missing(5);
  }
  row.add(unless_empty(item.kernel_names), unless_empty(item.short_kernel_names));
}

/// Says of each row whether the engine has it, and adds rows for the engine's other layers.
/// Returns a note of what does not match.
std::string match_layers(std::vector<LayerRow>& rows, const EngineInfo& engine,
                         std::string_view source) {
  size_t unknown = 0;
  std::set<const LayerInfo*> seen;
  for (LayerRow& row : rows) {
    row.info = engine.find(row.layer.time.name);
    row.match = row.info != nullptr ? "both" : fmt::format("{} only", source);
    if (row.info == nullptr) ++unknown;
    seen.insert(row.info);
  }
  const bool matches_none = !rows.empty() && unknown == rows.size();
  size_t unseen = 0;
  for (const LayerInfo& info : engine.layers()) {
    if (seen.contains(&info)) continue;
    rows.push_back({.layer = {{info.name}}, .info = &info, .match = "info only"});
    ++unseen;
  }
  if (matches_none)
    return "No layer matches --layer-info. Is it from the same build of the engine?";
  if (unknown + unseen == 0) return "";
  return fmt::format("Unmatched: {} in the {} only, {} in --layer-info only.",
                     counted(unknown, "layer"), source, unseen);
}

std::vector<Column> layer_columns(const std::vector<LayerRow>& rows, bool has_unmatched) {
  const auto if_any = [&](auto has) { return shown_if(std::ranges::any_of(rows, has)); };
  const Audience work = if_any([](const LayerRow& row) { return row.layer.work.has_value(); });
  const Audience details =
      if_any([](const LayerRow& row) { return row.info != nullptr && !row.info->type.empty(); });
  const Audience nodes = if_any(
      [](const LayerRow& row) { return row.info != nullptr && !row.info->onnx_nodes.empty(); });
  return {{"Time (%)", kPercent},
          {"Total Time", kDuration, 4},
          {"Instances", kCount, 6},
          {"Avg", kDuration},
          {"Med", kDuration, 9},
          {"Kernels", kCount, 7, work},
          for_machines("Kernel Time", kDuration),
          {"Layer", kText},
          {"Found In", kText, 0, shown_if(has_unmatched)},
          {"Type", kText, 5, details},
          {"Precision", kText, 2, details},
          for_machines("Output Precision"),
          {"Tactic", kText, 8, details},
          {"ONNX Nodes", kText, 0, nodes},
          for_machines("Kernel Names"),

          // Where both do not fit, whoever gave --layer-info is after the nodes.
          {"Short Kernel Names", kText, nodes == Audience::kAll ? 3 : 0, work}};
}

Table layer_table(std::vector<LayerRow> rows, const EngineInfo* engine, std::string_view source) {
  sort_largest_first(rows, [](auto& row) { return row.layer.time.total; });
  const Nanos all_time =
      total_time(rows, [](auto& row) { return row.layer.time.total.value_or(Nanos{}); });
  const std::string note = engine == nullptr ? "" : match_layers(rows, *engine, source);
  std::vector<Column> columns = layer_columns(rows, !note.empty());
  Table table = make_table(columns, std::move(rows), [all_time](const LayerRow& item, Row& row) {
    fill_layer_row(item, all_time, row);
  });
  table.note = note;
  return table;
}

std::string kernel_names_of(const Analysis& analysis, const analysis::LayerWork& layer,
                            KernelNaming naming) {
  ReportOptions options;
  options.naming = naming;
  std::vector<std::string> names;
  for (const OpId op : layer.kernels) {
    const std::string_view name = analysis.trace().strings[label_op(analysis, options, op).name];
    if (!holds(names, name)) names.emplace_back(name);
  }
  return join(names, kNameSeparator);
}

std::string outside_note(const analysis::GpuWork& outside) {
  std::vector<std::string> parts;
  if (outside.kernels > 0)
    parts.push_back(fmt::format("{} ({})", counted(outside.kernels, "kernel"),
                                human_duration(outside.kernel_time)));
  if (outside.graphs > 0)
    parts.push_back(counted(outside.graphs, "graph launch", "graph launches"));
  return parts.empty() ? "" : fmt::format("Outside any layer: {}.", join(parts, ", "));
}

}  // namespace

Table tensorrt_layers(const Analysis& analysis, const ReportOptions& options) {
  const analysis::LayerTotals totals =
      analysis::total_layers(analysis.trace(), analysis::LayerLink(analysis, options.engine));
  auto rows = mapped(totals.layers, [&](const analysis::LayerWork& layer) {
    return LayerRow{layer, kernel_names_of(analysis, layer, options.naming),
                    kernel_names_of(analysis, layer, KernelNaming::kBase)};
  });
  Table table = layer_table(std::move(rows), options.engine, "trace");
  if (totals.layers.empty()) {
    table.note = "The trace has no TensorRT layer ranges. --layer-profile needs none.";
  } else if (const std::string outside = outside_note(totals.outside); !outside.empty()) {
    table.note += (table.note.empty() ? "" : " ") + outside;
  }
  return table;
}

Table tensorrt_layers_of_profile(const std::vector<LayerTime>& times, const EngineInfo* engine) {
  auto rows = mapped(times, [](const LayerTime& time) { return LayerRow{{time}}; });
  return layer_table(std::move(rows), engine, "profile");
}

}  // namespace gpuprof::output::reports
