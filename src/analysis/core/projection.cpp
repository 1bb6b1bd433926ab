#include "analysis/core/projection.h"

namespace gpuprof::analysis {

IdVector<RangeId, Projection> project_ranges(const Trace& trace, const Launches& launches,
                                             const RangeIndex& index) {
  IdVector<RangeId, Projection> projections(trace.ranges.size());
  std::vector<bool> is_counted(trace.calls.size());
  std::vector<RangeId> enclosing;
  for (const OpId op : trace.ops.ids()) {
    const CallId launch = launches[op];
    if (launch == kNone<CallId> || trace.ops[op].kind == OpKind::kGraph) continue;
    enclosing.clear();
    index.append_enclosing(trace.calls[launch].thread, trace.calls[launch].time, enclosing);
    const Interval time = trace.ops[op].time;
    for (const RangeId range : enclosing) {
      projections[range].time.include(time);
      if (!is_counted[index_of(launch)]) ++projections[range].launches;
    }
    is_counted[index_of(launch)] = true;
  }
  for (const ThreadId thread : trace.threads.ids()) {
    for (const RangeId range : index.ranges_of(thread)) {
      const RangeId parent = index.parent(range);
      if (parent == kNone<RangeId> || projections[range].launches == 0) continue;
      projections[range].level = projections[parent].level + 1;
      ++projections[parent].children;
    }
  }
  return projections;
}

}  // namespace gpuprof::analysis
