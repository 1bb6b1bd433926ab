#include "analysis/replay/critical_path.h"

#include "analysis/replay/obstacles.h"
#include "analysis/replay/schedule.h"

namespace gpuprof::analysis::replay {
namespace {

class PathLister {
 public:
  explicit PathLister(const Analysis& analysis) : analysis_(analysis) {
    for (uint32_t i = 0; i < trace_.os_calls.size(); ++i)
      os_calls_[trace_.os_calls[i].thread].push_back(i);
    for (std::vector<uint32_t>& calls : os_calls_)
      sort_by(calls, [this](uint32_t i) { return trace_.os_calls[i].time.end; });
  }

  /// These come from the end of the run to its start.
  void add(const Node& node, Interval before, Interval own) {
    const size_t first = path_.size();
    const auto gap_kind = [&](Interval gap) {
      return gap.duration() > kLongestLatency ? PathKind::kUnexplained : PathKind::kLatency;
    };
    if (node.is_on_host()) {
      const Nanos worked_until = std::clamp(node.lead.end, before.start, before.end);
      add_host_work(node, {before.start, worked_until});
      const RegionId region = region_at(node, node.time.start).first;
      const Interval gap{worked_until, before.end};
      push({gap, gap_kind(gap), {}, region, kNone<OpId>, node.thread});
      push({own, path_kind_of(node), node.name, region, kNone<OpId>, node.thread});
    } else {
      const RegionId region = analysis_.regions().op_regions[node.op];
      // The time before a page moves goes on serving its fault.
      const bool migrates = is_migration(trace_, trace_.ops[node.op]);
      push({before, migrates ? PathKind::kCopy : gap_kind(before),
            migrates ? node.name : StringId{}, region, node.op, kNone<ThreadId>});
      push({own, path_kind_of(node), node.name, region, node.op, kNone<ThreadId>});
    }
    std::reverse(path_.begin() + static_cast<ptrdiff_t>(first), path_.end());
  }

  std::vector<PathStretch> finish() && {
    std::ranges::reverse(path_);
    return std::move(path_);
  }

 private:
  void push(const PathStretch& stretch) {
    if (stretch.time.start < stretch.time.end) path_.push_back(stretch);
  }

  /// A thread outside all ranges works for the thread that its launch inherits from.
  std::pair<RegionId, Nanos> region_at(const Node& node, Nanos time) const {
    const auto own = analysis_.region_at(node.thread, time);
    if (own.first != kRootRegion) return own;
    ThreadId other = node.lead_thread;
    if (other == node.thread && node.call != kNone<CallId>)
      other = analysis_.attribution().parent_threads().of(node.call);
    if (other == kNone<ThreadId> || trace_.process_id(other) != trace_.process_id(node.thread))
      return own;
    const auto lent = analysis_.region_at(other, time);
    return {lent.first, std::min(own.second, lent.second)};
  }

  void add_host_work(const Node& node, Interval time) {
    const auto add_part = [&](Interval part, PathKind kind, StringId name) {
      while (part.start < part.end) {
        const auto [region, until] = region_at(node, part.start);
        push({{part.start, std::min(until, part.end)},
              kind,
              name,
              region,
              kNone<OpId>,
              node.thread});
        part.start = until;
      }
    };
    if (node.mpi_call != StringId{}) return add_part(time, PathKind::kCommunication, node.mpi_call);
    // A thread that is handed work was only waiting for it.
    const std::vector<uint32_t>& calls = os_calls_[node.thread];
    auto next = node.lead_thread != node.thread
                    ? calls.end()
                    : std::ranges::upper_bound(calls, time.start, {}, [this](uint32_t i) {
                        return trace_.os_calls[i].time.end;
                      });
    for (; next != calls.end() && trace_.os_calls[*next].time.start < time.end; ++next) {
      const Call call = trace_.os_calls[*next];
      const Interval blocked = call.time.clipped_to(time);
      if (blocked.start >= blocked.end) continue;
      add_part({time.start, blocked.start}, PathKind::kHost, {});
      add_part(blocked, PathKind::kCall, call.name);
      time.start = blocked.end;
    }
    add_part(time, PathKind::kHost, {});
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  IdVector<ThreadId, std::vector<uint32_t>> os_calls_{trace_.threads.size()};
  std::vector<PathStretch> path_;
};

}  // namespace

PathKind path_kind_of(const Node& node) {
  if (node.is_on_host()) return PathKind::kCall;
  if (node.kind == NodeKind::kArrival || node.uses(Resource::kLink))
    return PathKind::kCommunication;
  switch (node.op_kind) {
    case OpKind::kCopy: return PathKind::kCopy;
    case OpKind::kMemset: return PathKind::kMemset;
    case OpKind::kGraph: return PathKind::kGraph;
    default: return PathKind::kKernel;
  }
}

std::vector<PathStretch> find_critical_path(const Analysis& analysis) {
  if (analysis.trace().ops.empty() || obstacle_to_replay(analysis.trace())) return {};
  const Schedule schedule(analysis);
  const Graph graph = schedule.graph_of(schedule.whole());
  const auto at = [&](double time) { return graph.measured.start + to_nanos(time); };
  PathLister lister(analysis);
  walk_back(graph, measured_timeline(graph),
            [&](const Node& node, const Edge* /*edge*/, double released, double start, double end) {
              lister.add(node, {at(released), at(start)}, {at(start), at(end)});
            });
  return std::move(lister).finish();
}

}  // namespace gpuprof::analysis::replay
