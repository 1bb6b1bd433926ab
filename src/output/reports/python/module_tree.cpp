#include "analysis/core/statistics.h"
#include "analysis/pytorch/modules.h"
#include "analysis/pytorch/range_names.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::ModuleId;
using analysis::ModuleTime;

/// With its children.
struct ModuleTotal {
  ModuleId id{};
  ModuleTime host;
  ModuleTime gpu;
  std::vector<ModuleId> children;

  void add(const ModuleTime& more_host, const ModuleTime& more_gpu) {
    host = {saturating_sum(host.all, more_host.all),
            saturating_sum(host.backward, more_host.backward)};
    gpu = {saturating_sum(gpu.all, more_gpu.all), saturating_sum(gpu.backward, more_gpu.backward)};
  }
};

/// The last stands for the whole, and has the outermost modules as its children.
std::vector<ModuleTotal> total_modules(const analysis::Modules& modules) {
  std::vector<ModuleTotal> totals(modules.tree.size() + 1);
  for (size_t i = modules.tree.size(); i-- > 0;) {
    const analysis::Module& module = modules.tree[totals[i].id = id_at<ModuleId>(i)];
    totals[i].add(module.host, module.gpu);
    ModuleTotal& parent =
        module.parent == kNone<ModuleId> ? totals.back() : totals[index_of(module.parent)];
    parent.add(totals[i].host, totals[i].gpu);
    parent.children.push_back(totals[i].id);
  }
  return totals;
}

/// For people, a path leaves out its parent's.
std::string indented_module(const analysis::Modules& modules, const analysis::Module& module) {
  std::string_view name = module.name;
  if (module.parent != kNone<ModuleId>) {
    const std::string prefix = fmt::format("{}.", modules.tree[module.parent].name);
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return fmt::format(
      "{:{}}{}{}", "", 2 * module.depth, name,
      module.type.empty() || name.starts_with(module.type) ? "" : " (" + module.type + ")");
}

}  // namespace

Table modules(const Analysis& analysis, const ReportOptions& options) {
  const analysis::Modules& found = analysis.modules();
  std::vector<ModuleTotal> totals = total_modules(found);
  const ModuleTotal whole = totals.back();
  const Nanos gpu_time =
      total_time(analysis.trace().ops, [](const GpuOp& op) { return op.time.duration(); });
  const auto share = [](Nanos part, Nanos of) {
    return analysis::percent(part.count(), of.count());
  };

  std::vector<ModuleTotal> rows;
  size_t small = 0;
  std::vector<ModuleId> pending;
  const auto push = [&](std::vector<ModuleId> children) {
    sort_by(children, [&](ModuleId id) {
      return std::pair(totals[index_of(id)].gpu.all, totals[index_of(id)].host.all);
    });
    append(pending, children);
  };
  for (push(whole.children); !pending.empty();) {
    const ModuleTotal& next = totals[index_of(pending.back())];
    pending.pop_back();
    if (std::max(share(next.gpu.all, gpu_time), share(next.host.all, whole.host.all)) <
        options.regions.min_percent) {
      ++small;
      continue;
    }
    rows.push_back(next);
    if (found.tree[next.id].depth + 1 != options.regions.depth) push(next.children);
  }

  const bool has_gpu = !analysis.trace().ops.empty();
  const std::vector<Column> columns = {
      for_people("Module"),
      for_machines("Path"),
      for_machines("Name"),
      for_machines("Class"),
      for_machines("Depth", kId),
      {"Calls", kCount, 3},
      {"Host Time", kDuration},
      {"Host (%)", kPercent, has_gpu ? 4 : 0},
      {"Self Host Time", kDuration, 5, shown_if(!has_gpu)},
      {"Backward Host Time", kDuration, 2, shown_if(!has_gpu && whole.host.backward > Nanos(0))},
      {"GPU Time", kDuration, 0, shown_if(has_gpu)},
      {"GPU (%)", kPercent, 0, shown_if(has_gpu)},
      for_machines("Self GPU Time", kDuration),
      {"Backward GPU Time", kDuration, 1, shown_if(whole.gpu.backward > Nanos(0))}};
  Table table =
      make_table(columns, std::move(rows), [=, &found](const ModuleTotal& total, Row& row) {
        const analysis::Module& module = found.tree[total.id];
        const bool has_backward = whole.host.backward > Nanos(0);
        row.add(indented_module(found, module), found.path(total.id), module.name, module.type,
                module.depth, module.calls, total.host.all, share(total.host.all, whole.host.all),
                module.host.all);
        row.add_if(has_backward, total.host.backward);
        row.add_if(has_gpu, total.gpu.all);
        row.add_if(has_gpu, share(total.gpu.all, gpu_time));
        row.add_if(has_gpu, module.gpu.all);
        row.add_if(has_gpu && has_backward, total.gpu.backward);
      });
  table.keep_all_rows = true;
  if (found.empty() && analysis.pytorch_roles().has(analysis::PytorchRole::kModule) &&
      analysis.trace().is_selection()) {
    table.note = "The selection has no module's forward call.";
    return table;
  }
  if (found.empty()) {
    table.note =
        "The trace has no modules. gpuprof profile --pytorch records them, and so does "
        "torch.profiler with with_stack=True.";
    return table;
  }
  table.note = whole.host.backward > Nanos(0) ? "Times include children and backward."
                                              : "Times include children.";
  if (gpu_time > whole.gpu.all)
    table.note += fmt::format(" {:.1f}% of GPU time is in no module.",
                              share(gpu_time - whole.gpu.all, gpu_time));
  if (small > 0)
    table.note += fmt::format(" Not shown: {} under {}% (--min-percent 0).",
                              counted(small, "module"), options.regions.min_percent);
  return table;
}

}  // namespace gpuprof::output::reports
