// Time by Python function and line, flat and as trees.

#include "analysis/core/statistics.h"
#include "analysis/python/python_profile.h"
#include "output/reports/host/call_tree.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::PythonProfile;

std::shared_ptr<const PythonProfile> python_profile_for(const Analysis& analysis,
                                                        const ReportOptions& options) {
  return std::make_shared<const PythonProfile>(analysis::profile_python(
      analysis.trace(), analysis.python(), {options.by_function, options.keeps_idle}));
}

std::string describe_python_time(const Trace& trace, const PythonProfile& profile) {
  if (profile.calls.samples == 0 && profile.idle == Nanos(0))
    return is_left_out(trace, kPythonSample) || is_left_out(trace, kPythonCall)
               ? "The selection has none of Python's time."
               : "The trace has no Python samples. gpuprof profile --python-sampling records them, "
                 "and so does torch.profiler with with_stack=True.";
  std::string note = fmt::format("{} in all threads, running or blocked.",
                                 human_duration(Nanos(profile.calls.samples)));
  if (profile.idle > Nanos(0))
    note += fmt::format(" Left out: {} in which workers waited for work (:idle keeps it).",
                        human_duration(profile.idle));
  if (profile.importing.count() > profile.calls.samples / 5 && !trace.ranges.empty())
    note += fmt::format(" Imports take {}; --region leaves them out.",
                        human_duration(profile.importing));
  if (!profile.has_exact_lines)
    note += " PyTorch's profiler gives the line where a function starts.";
  return note;
}

/// People see a file's name with the line, and machines its path.
void add_source_columns(std::vector<Column>& columns) {
  append(columns, {for_people("Line"), for_machines("File"), for_machines("Line", kId)});
}

void add_source(Row& row, const analysis::CpuFunction& function) {
  row.add(analysis::PythonFrame{{}, function.module, function.line}.place(), function.module);
  row.add_if(function.line != 0, function.line);
}

Table python_tree(const Analysis& analysis, const ReportOptions& options,
                  analysis::CallDirection direction) {
  const auto profile = python_profile_for(analysis, options);
  analysis::CallTree tree = analysis::build_call_tree(profile->calls, direction);
  ShownCalls shown = shown_calls(tree, profile->calls.samples, options.regions);
  // Bottom up, a path ends at the outermost caller, so "self" would mean nothing.
  const bool has_self = direction == analysis::CallDirection::kTopDown;
  std::vector<Column> columns = {for_machines("Id", kId),
                                 for_machines("Parent Id", kId),
                                 for_machines("Depth", kId),
                                 {"Total (%)", kPercent},
                                 {"Total Time", kDuration, 1}};
  if (has_self) append(columns, {{"Self (%)", kPercent, 2}, for_machines("Self Time", kDuration)});
  append(columns, {for_people("Function"), for_machines("Function")});
  add_source_columns(columns);
  Table table = make_table(
      columns, std::move(shown.rows),
      [profile, has_self, tree = std::move(tree)](const ShownCall& item, Row& row) {
        const analysis::CallNode& node = tree[item.id];
        const analysis::CpuFunction& function = profile->calls.functions[node.function];
        row.add(index_of(item.id));
        row.add_if(node.parent != kNone<analysis::CallNodeId>, index_of(node.parent));
        row.add(node.depth, analysis::percent(node.total, profile->calls.samples), node.total);
        if (has_self) row.add(analysis::percent(node.self, profile->calls.samples), node.self);
        row.add(item.lead() + function.name, function.name);
        add_source(row, function);
      });
  table.keep_all_rows = true;
  table.note = describe_python_time(analysis.trace(), *profile) + shown.note;
  return table;
}

}  // namespace

Table python_flat(const Analysis& analysis, const ReportOptions& options) {
  const auto profile = python_profile_for(analysis, options);
  std::vector<analysis::FunctionSamples> rows = analysis::flat_profile(profile->calls);
  if (options.by_total) sort_largest_first(rows, [](const auto& each) { return each.total; });
  const auto has = [&](PythonState state) {
    return std::ranges::any_of(profile->states,
                               [&](auto& times) { return times.at(index_of(state)) > Nanos(0); });
  };
  std::vector<Column> columns = {
      {"Self (%)", kPercent},
      {"Self Time", kDuration, 1},
      {"Total (%)", kPercent},
      {"Total Time", kDuration, 4},
      {"Blocked", kDuration, 2, shown_if(has(PythonState::kBlocked))},
      {"GIL Wait", kDuration, 3, shown_if(has(PythonState::kWaitingForGil))},
      {"Function"}};
  add_source_columns(columns);
  Table table = make_table(
      columns, std::move(rows),
      [profile, has_states = !analysis.trace().python_samples.empty()](
          const analysis::FunctionSamples& each, Row& row) {
        const int64_t whole = profile->calls.samples;
        row.add(analysis::percent(each.self, whole), each.self,
                analysis::percent(each.total, whole), each.total);
        for (const PythonState state : {PythonState::kBlocked, PythonState::kWaitingForGil})
          row.add_if(has_states, profile->states[each.function].at(index_of(state)));
        row.add(profile->calls.functions[each.function].name);
        add_source(row, profile->calls.functions[each.function]);
      });
  table.note = describe_python_time(analysis.trace(), *profile);
  return table;
}

Table python_top_down(const Analysis& analysis, const ReportOptions& options) {
  return python_tree(analysis, options, analysis::CallDirection::kTopDown);
}

Table python_bottom_up(const Analysis& analysis, const ReportOptions& options) {
  return python_tree(analysis, options, analysis::CallDirection::kBottomUp);
}

}  // namespace gpuprof::output::reports
