// CPU samples by function, flat and as trees.

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "analysis/core/statistics.h"
#include "analysis/cpu/cpu_profile.h"
#include "base/text/text.h"
#include "model/names/names.h"
#include "output/reports/host/call_tree.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::CallNodeId;
using analysis::CpuProfile;
using SharedProfile = std::shared_ptr<const CpuProfile>;

SharedProfile profile_whole(const Trace& trace) {
  return std::make_shared<const CpuProfile>(analysis::profile_cpu(trace, trace.cpu_samples));
}

std::string describe_samples(const Trace& trace, const CpuProfile& profile) {
  if (profile.samples == 0)
    return !trace.table(kCpuSample).source_span.is_nothing() && trace.parent_threads
               ? "No CPU sample is selected."
               : "The trace has no CPU samples. gpuprof profile --sample process-tree records "
                 "them.";
  std::string note = counted(profile.samples, "sample");
  if (const double share = analysis::percent(profile.incomplete_samples, profile.samples);
      share >= 1)
    note += fmt::format(", at least {:.0f}% of them without their outermost callers", share);
  const auto lacks_kernel = [](auto& recording) {
    return recording.setting("sample_kernel") == "false";
  };
  if (std::ranges::any_of(trace.recordings, lacks_kernel))
    note += ". Time in the kernel was not sampled, since that takes privilege";
  return note + '.';
}

/// People see a module's name, and machines its path.
void add_module_columns(std::vector<Column>& columns) {
  append(columns, {{"Module", kText, 1, Audience::kPeople},
                   for_machines("Module"),
                   for_machines("Unresolved", kId),
                   for_machines("Kernel Mode", kId)});
}

void add_module(Row& row, const analysis::CpuFunction& function) {
  row.add(function.module_name(), function.module, (function.flags & kUnresolved) != 0,
          (function.flags & kInKernel) != 0);
}

Table call_tree_table(const Trace& trace, const RegionView& view,
                      analysis::CallDirection direction) {
  const SharedProfile profile = profile_whole(trace);
  analysis::CallTree tree = analysis::build_call_tree(*profile, direction);
  ShownCalls shown = shown_calls(tree, profile->samples, view);

  // Bottom up, a path ends at the outermost caller, so "self" would mean nothing.
  const bool has_self = direction == analysis::CallDirection::kTopDown;
  std::vector<Column> columns = {for_machines("Id", kId),
                                 for_machines("Parent Id", kId),
                                 for_machines("Depth", kId),
                                 {"Total (%)", kPercent},
                                 for_machines("Total Samples", kCount)};
  if (has_self) append(columns, {{"Self (%)", kPercent}, for_machines("Self Samples", kCount)});
  append(columns, {for_people("Function"), for_machines("Function", kSignature)});
  add_module_columns(columns);
  Table table =
      make_table(columns, std::move(shown.rows),
                 [profile, has_self, tree = std::move(tree)](const ShownCall& item, Row& row) {
                   constexpr size_t kNameWidth = 56;
                   const analysis::CallNode& node = tree[item.id];
                   const analysis::CpuFunction& function = profile->functions[node.function];
                   row.add(index_of(item.id));
                   row.add_if(node.parent != kNone<CallNodeId>, index_of(node.parent));
                   row.add(node.depth, analysis::percent(node.total, profile->samples), node.total);
                   if (has_self) row.add(analysis::percent(node.self, profile->samples), node.self);
                   row.add(item.lead() + shorten_signature(printable(function.name), kNameWidth),
                           function.name);
                   add_module(row, function);
                 });
  table.keep_all_rows = true;
  table.note = describe_samples(trace, *profile) + shown.note;
  return table;
}

}  // namespace

Table cpu_flat(const Analysis& analysis, const ReportOptions& /*options*/) {
  const SharedProfile profile = profile_whole(analysis.trace());
  std::vector<Column> columns = {{"Self (%)", kPercent},
                                 {"Self Samples", kCount, 2},
                                 {"Total (%)", kPercent},
                                 {"Total Samples", kCount, 3},
                                 {"Function", kSignature}};
  add_module_columns(columns);
  Table table = make_table(
      columns, analysis::flat_profile(*profile),
      [profile](const analysis::FunctionSamples& each, Row& row) {
        const analysis::CpuFunction& function = profile->functions[each.function];
        row.add(analysis::percent(each.self, profile->samples), each.self,
                analysis::percent(each.total, profile->samples), each.total, function.name);
        add_module(row, function);
      });
  table.note = describe_samples(analysis.trace(), *profile);
  return table;
}

Table cpu_top_down(const Analysis& analysis, const ReportOptions& options) {
  return call_tree_table(analysis.trace(), options.regions, analysis::CallDirection::kTopDown);
}

Table cpu_bottom_up(const Analysis& analysis, const ReportOptions& options) {
  return call_tree_table(analysis.trace(), options.regions, analysis::CallDirection::kBottomUp);
}

}  // namespace gpuprof::output::reports
