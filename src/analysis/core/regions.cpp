#include "analysis/core/regions.h"

#include "analysis/graphics/queue_work.h"
#include "analysis/selection/selection.h"
#include "base/text/text.h"
#include "model/graphics.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

class RegionBuilder {
 public:
  RegionBuilder(const Analysis& analysis, bool fold_numbered_names)
      : analysis_(analysis), fold_numbered_names_(fold_numbered_names) {}

  RegionTree build() && {
    tree_.regions.add({});
    place_ranges();
    place_ops(analysis_.launches());
    place_queue_work();
    total_and_sort();
    return std::move(tree_);
  }

 private:
  struct ChildKey {
    RegionId parent;
    StringId name;
    StringId domain;
  };

  StringId folded(StringId name) {
    StringId& known = folded_names_[name];
    if (known == kNone<StringId>) {
      const std::string plain = fold_pytorch_ids(trace_.strings[name]);
      known = tree_.names.intern(fold_numbered_names_ ? fold_numbers(plain) : plain);
    }
    return known;
  }

  RegionId child(RegionId parent, const auto& range) {
    const ChildKey key{parent, folded(range.name), range.domain};
    return children_.get(key, [&] {
      const RegionId fresh =
          tree_.regions.add({parent, key.name, key.domain, tree_.regions[parent].depth + 1});
      tree_.regions[parent].children.push_back(fresh);
      return fresh;
    });
  }

  void count_instance(RegionId region, RangeId range) {
    ++tree_.regions[region].instances;
    add_to(tree_.regions[region].cpu_time,
           counted_time(trace_, trace_.ranges[range].thread, trace_.ranges[range].time));
  }

  void place_ranges() {
    tree_.range_regions.assign(trace_.ranges.size(), kNone<RegionId>);
    std::vector<RangeId> path;
    for (const ThreadId thread : trace_.threads.ids()) {
      for (const RangeId range : index_.ranges_of(thread)) {
        RegionId region = kRootRegion;
        path.clear();
        if (const RangeId parent = index_.parent(range); parent != kNone<RangeId>) {
          region = child(tree_.range_regions[parent], trace_.ranges[range]);
        } else {
          attribution_.append_path(range, path);
        }
        for (const RangeId step : path) region = child(region, trace_.ranges[step]);
        tree_.range_regions[range] = region;
      }
    }
    for (const RangeId range : trace_.ranges.ids()) {
      RegionId& region = tree_.range_regions[range];
      // One that the index sets apart, such as one that ends on another thread.
      if (region == kNone<RegionId>) region = child(kRootRegion, trace_.ranges[range]);
      count_instance(region, range);
    }
  }

  void place_ops(const Launches& launches) {
    const Captures& captures = analysis_.captures();
    // Each launch of a graph is an instance of the ranges that it replays.
    DenseIndex<std::array<uint32_t, 2>> replays;
    tree_.op_regions.reserve(trace_.ops.size());
    for (const OpId op : trace_.ops.ids()) {
      const RangeId range = attribution_.innermost(launches[op]);
      RegionId region = range == kNone<RangeId> ? kRootRegion : tree_.range_regions[range];
      for (const uint32_t row : captures.of(op)) {
        region = child(region, trace_.captured_ranges[row]);
        const size_t known = replays.size();
        if (replays.insert({index_of(region), index_of(launches[op])}) == known)
          ++tree_.regions[region].replays;
      }
      tree_.op_regions.push_back(region);
      tree_.regions[region].self.add(trace_, trace_.ops[op]);
    }
  }

  void place_queue_work() {
    const QueueWork work = find_queue_work(trace_, index_);
    const StringId domain = trace_.strings.find(kVulkanDomain);
    std::vector<RegionId> places;
    for (const QueueSpan& span : work.spans) {
      RegionId region = span.parent != QueueSpan::kNoParent ? places[span.parent]
                        : span.range != kNone<RangeId>      ? tree_.range_regions[span.range]
                                                            : kRootRegion;
      if (span.label != StringId{}) {
        region = child(region, Range{.time = {}, .name = span.label, .domain = domain});
        ++tree_.regions[region].runs;
      }
      if (!span.is_label) ++tree_.regions[region].self.workloads;
      places.push_back(region);
    }
    for (const auto& stretches : work.queues) {
      if (stretches.empty()) continue;
      QueueRegions& queue =
          tree_.queues.emplace_back(QueueRegions{work.spans[stretches[0].second].process});
      for (const auto& [time, span] : stretches) {
        queue.stretches.push_back({time, places[span]});
        add_to(tree_.regions[places[span]].self.time, time.duration());
      }
    }
  }

  void total_and_sort() {
    auto& regions = tree_.regions;
    for (size_t i = regions.size(); i-- > 0;) {
      Region& region = regions[id_at<RegionId>(i)];
      region.total += region.self;
      if (region.parent != kNone<RegionId>) regions[region.parent].total += region.total;
      sort_largest_first(region.children, [&](RegionId child) {
        return std::pair(regions[child].total.time, regions[child].cpu_time);
      });
    }
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const RangeIndex& index_ = analysis_.range_index();
  const Attribution& attribution_ = analysis_.attribution();
  bool fold_numbered_names_;
  IdVector<StringId, StringId> folded_names_{trace_.strings.size(), kNone<StringId>};
  DenseMap<ChildKey, RegionId> children_;
  RegionTree tree_;
};

}  // namespace

void GpuWork::add(const Trace& trace, const GpuOp& op) {
  const Nanos length = op.time.duration();
  switch (op.kind) {
    case OpKind::kKernel: *this += {.kernels = 1, .kernel_time = length}; break;
    case OpKind::kCopy:
      *this += {.copies = 1, .copy_time = length, .copy_bytes = trace.transfer(op).bytes};
      break;
    case OpKind::kMemset: ++memsets; break;
    case OpKind::kGraph: ++graphs; break;
  }
  add_to(time, length);
}

GpuWork& GpuWork::operator+=(const GpuWork& other) {
  kernels += other.kernels;
  copies += other.copies;
  memsets += other.memsets;
  graphs += other.graphs;
  workloads += other.workloads;
  add_to(kernel_time, other.kernel_time);
  add_to(copy_time, other.copy_time);
  add_to(copy_bytes, other.copy_bytes);
  add_to(time, other.time);
  return *this;
}

std::vector<QueueStretch> RegionTree::on_queues(ProcessId process, Interval time) const {
  std::vector<QueueStretch> found;
  for (const auto& [owner, stretches] : queues) {
    if (process != kNone<ProcessId> && owner != process) continue;
    for (auto next = std::ranges::upper_bound(stretches, time.start, {},
                                              [](auto& one) { return one.time.end; });
         next != stretches.end() && next->time.start < time.end; ++next)
      found.push_back({next->time.clipped_to(time), next->region});
  }
  sort_by(found, [](const QueueStretch& stretch) { return stretch.time.start; });
  return found;
}

std::string RegionTree::path(RegionId region) const {
  std::vector<std::string> parts;
  for (; region != kRootRegion; region = regions[region].parent)
    parts.emplace_back(names[regions[region].name]);
  std::reverse(parts.begin(), parts.end());
  return join(parts, " > ");
}

bool is_frame_region(const Trace& trace, const RegionTree& tree, RegionId region) {
  return tree.name(region) == kFrameName &&
         is_one_of(trace.strings[tree.regions[region].domain], {kVulkanDomain, kOpenGlDomain});
}

RegionTree build_regions(const Analysis& analysis, bool fold_numbered_names) {
  return RegionBuilder(analysis, fold_numbered_names).build();
}

}  // namespace gpuprof::analysis
