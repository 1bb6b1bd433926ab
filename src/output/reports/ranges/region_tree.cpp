#include <fmt/format.h>

#include <algorithm>

#include "analysis/core/statistics.h"
#include "model/names/names.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

constexpr std::string_view kOutside = "(outside any range)";

struct KernelTotal {
  StringId name{};
  analysis::GpuWork work;
};

/// A region, or one of its top kernels.
struct TreeRow {
  analysis::RegionId region;
  std::optional<KernelTotal> kernel = std::nullopt;
};

class TreeWalker {
 public:
  TreeWalker(const Trace& trace, const analysis::RegionTree& tree, const RegionView& view)
      : tree_(tree), view_(view), kernels_(tree.regions.size()) {
    for (const analysis::RegionId child : root().children)
      longest_cpu_time_ = std::max(longest_cpu_time_, tree.regions[child].cpu_time);
    if (view.top_kernels > 0) rank_kernels(trace);
  }

  std::vector<TreeRow> rows() {
    std::vector<TreeRow> rows;
    std::vector<analysis::RegionId> pending(root().children.rbegin(), root().children.rend());
    while (!pending.empty()) {
      const analysis::RegionId id = pending.back();
      pending.pop_back();
      const analysis::Region& region = tree_.regions[id];
      if (is_small(region)) {
        ++small_regions_;
        continue;
      }
      add_rows(id, rows);
      if (view_.depth == 0 || static_cast<size_t>(region.depth) + 1 < view_.depth)
        pending.insert(pending.end(), region.children.rbegin(), region.children.rend());
    }
    const analysis::GpuWork& all = root().total;
    if (all.kernels + all.copies + all.memsets + all.graphs + all.workloads > 0)
      add_rows(analysis::kRootRegion, rows);
    return rows;
  }

  size_t small_regions() const { return small_regions_; }

 private:
  const analysis::Region& root() const { return tree_.regions[analysis::kRootRegion]; }

  bool is_small(const analysis::Region& region) const {
    return analysis::percent(region.total.time.count(), root().total.time.count()) <
               view_.min_percent &&
           analysis::percent(region.cpu_time.count(), longest_cpu_time_.count()) <
               view_.min_percent;
  }

  void add_rows(analysis::RegionId id, std::vector<TreeRow>& rows) const {
    rows.push_back({id});
    for (const KernelTotal& kernel : kernels_[id]) rows.push_back({id, kernel});
  }

  void rank_kernels(const Trace& trace) {
    struct Key {
      analysis::RegionId region;
      StringId name;
    };
    DenseMap<Key, analysis::GpuWork> self;
    for (const OpId id : ops_of(trace, OpKind::kKernel))
      self[{tree_.op_regions[id], trace.ops[id].name}].add(trace, trace.ops[id]);
    DenseMap<Key, analysis::GpuWork> total;
    for (size_t i = 0; i < self.size(); ++i) {
      Key key = self.key(i);
      do {
        total[key] += self.value(i);
      } while (key.region != analysis::kRootRegion &&
               (key.region = tree_.regions[key.region].parent) != analysis::kRootRegion);
    }
    for (size_t i = 0; i < total.size(); ++i)
      kernels_[total.key(i).region].push_back({total.key(i).name, total.value(i)});
    for (std::vector<KernelTotal>& kernels : kernels_) {
      sort_largest_first(kernels, [](auto& each) { return each.work.time; });
      kernels.resize(std::min(kernels.size(), view_.top_kernels));
    }
  }

  const analysis::RegionTree& tree_;
  const RegionView& view_;
  IdVector<analysis::RegionId, std::vector<KernelTotal>> kernels_;
  Nanos longest_cpu_time_{};
  size_t small_regions_ = 0;
};

bool has_numbered_siblings(const analysis::RegionTree& tree) {
  constexpr size_t kMany = 10;
  return std::ranges::any_of(tree.regions, [&](const analysis::Region& region) {
    StringPool folded;
    for (const analysis::RegionId child : region.children)
      folded.intern(fold_numbers(tree.names[tree.regions[child].name]));
    return region.children.size() >= folded.size() + kMany;
  });
}

void fill_row(const Trace& trace, const analysis::RegionTree& tree, const TreeRow& item,
              size_t width, Row& row) {
  const analysis::Region& region = tree.regions[item.region];
  const bool is_outside = item.region == analysis::kRootRegion;
  const int depth = std::max(region.depth, 0) + (item.kernel ? 1 : 0);
  const std::string_view name = item.kernel  ? trace.strings[item.kernel->name]
                                : is_outside ? kOutside
                                             : tree.names[region.name];
  const analysis::GpuWork& work = item.kernel  ? item.kernel->work
                                  : is_outside ? region.self
                                               : region.total;
  constexpr size_t kNarrowestName = 20;
  const size_t kernel_width = std::clamp(
      width - std::min(width, 2 * static_cast<size_t>(depth) + 2), kNarrowestName, size_t{72});

  row.add(std::string(2 * static_cast<size_t>(depth), ' ') +
          (item.kernel ? "* " + shorten_signature(name, kernel_width) : std::string(name)));
  row.add(is_outside ? std::string(kOutside) : tree.path(item.region), name, depth);
  row.add_if(!item.kernel && !is_outside, region.count());
  row.add_if(!item.kernel && !is_outside, region.cpu_time);
  row.add(work.kernels, work.kernel_time);
  row.add_if(!item.kernel, region.self.kernel_time);
  row.add(work.copies, work.copy_time, work.copy_bytes);
  row.add(
      work.memsets, work.graphs, work.time,
      analysis::percent(work.time.count(), tree.regions[analysis::kRootRegion].total.time.count()));
  row.add(item.kernel ? "" : trace.strings[region.domain], item.kernel  ? "kernel"
                                                           : is_outside ? "outside"
                                                                        : "region");
}

}  // namespace

Table regions(const Analysis& analysis, const ReportOptions& options) {
  return regions_table(analysis.trace(), analysis.regions(), options.regions);
}

Table regions_table(const Trace& trace, const analysis::RegionTree& tree, const RegionView& view) {
  TreeWalker walker(trace, tree, view);

  const analysis::GpuWork& all = tree.regions[analysis::kRootRegion].total;
  const Audience kernels = shown_if(all.kernels > 0);
  const Audience copies = shown_if(all.copies > 0);
  const std::vector<Column> columns = {
      for_people("Region"),
      for_machines("Path"),
      for_machines("Name"),
      for_machines("Depth", kId),
      {"Instances", kCount, 1},
      {"CPU Time", kDuration},
      {"Kernels", kCount, 2, kernels},
      {"Kernel Time", kDuration, 0, kernels},
      {"Self Kernel Time", kDuration, 6, kernels},
      {"Copies", kCount, 5, copies},
      {"Copy Time", kDuration, 3, copies},
      {"Copy Bytes", kBytes, 4, copies},
      for_machines("Memsets", kCount),
      {"Graphs", kCount, 2, shown_if(all.graphs > 0)},
      {"GPU Time", kDuration, 0, shown_if(all.graphs + all.workloads > 0)},
      {"GPU (%)", kPercent, 0, shown_if(all.time > Nanos(0))},
      for_machines("Domain"),
      for_machines("Kind")};
  Table table = make_table(columns, walker.rows(),
                           [&trace, &tree, width = view.name_width](const TreeRow& item, Row& row) {
                             fill_row(trace, tree, item, width, row);
                           });
  table.keep_all_rows = true;
  if (walker.small_regions() > 0) {
    table.note = fmt::format("Not shown: {} under {}% of GPU and CPU time (--min-percent 0).",
                             counted(walker.small_regions(), "region"), view.min_percent);
    if (has_numbered_siblings(tree)) table.note += " --fold-numbers merges numbered regions.";
  } else if (trace.ranges.empty() && tree.regions.size() == 1) {
    table.note = "The trace has no NVTX ranges. Annotate the program to see its work by region.";
  }
  return table;
}

}  // namespace gpuprof::output::reports
