// A row for every range, with its place in the nesting.

#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

/// Adds RangeId, ParentId and RangeStack.
template <class ParentOf>
void add_lineage(Row& row, const Trace& trace, RangeId id, ParentOf parent_of) {
  std::string stack;
  for (RangeId range = id; range != kNone<RangeId>; range = parent_of(range))
    stack.insert(0, ":" + std::to_string(trace.ranges[range].row));
  const RangeId parent = parent_of(id);
  row.add(trace.ranges[id].row,
          parent == kNone<RangeId> ? std::nullopt : std::optional(trace.ranges[parent].row),
          std::move(stack));
}

}  // namespace

Table nvtx_pushpop_trace(const Analysis& analysis, const ReportOptions& /*options*/) {
  struct Nesting {
    RangeId parent = kNone<RangeId>;
    uint32_t level = 0;
    uint32_t children = 0;
    Nanos child_time{};
  };
  const Trace& trace = analysis.trace();
  std::optional<analysis::RangeIndex> of_all;
  if (trace.strings.find(kGilDomain) != kNone<StringId> ||
      trace.strings.find(kPytorchDomain) != kNone<StringId>)
    of_all.emplace(trace, analysis::RangeIndex::Scope::kAsNsys);
  const analysis::RangeIndex& index = of_all ? *of_all : analysis.nvtx_index();
  const auto is_push_pop = [&](RangeId id) { return trace.ranges[id].is_push_pop(); };
  IdVector<RangeId, Nesting> nesting(trace.ranges.size());
  std::vector<RangeId> ranges;
  for (const ThreadId thread : trace.threads.ids()) {
    for (const RangeId id : index.ranges_of(thread)) {
      if (!is_push_pop(id)) continue;
      ranges.push_back(id);
      RangeId parent = index.parent(id);
      while (parent != kNone<RangeId> && !is_push_pop(parent)) parent = index.parent(parent);
      if (parent == kNone<RangeId>) continue;
      nesting[id] = {parent, nesting[parent].level + 1};
      ++nesting[parent].children;
      add_to(nesting[parent].child_time, trace.ranges[id].time.duration());
    }
  }
  sort_by(ranges, [&](RangeId id) { return trace.ranges[id].time.start; });

  const std::vector<Column> columns = {{"Start", kTimestamp},
                                       {"End", kTimestamp, 3},
                                       {"Duration", kDuration},
                                       {"DurChild", kDuration, 2},
                                       {"DurNonChild", kDuration, 1},
                                       {"Name", kText, 7},
                                       {"PID", kId, 4},
                                       {"TID", kId},
                                       {"Lvl", kId, 5},
                                       {"NumChild", kCount, 3},
                                       {"RangeId", kId, 6},
                                       {"ParentId", kId, 6},
                                       {"RangeStack", kText, 8},
                                       {"NameTree", kDashedText}};
  return make_table(
      columns, std::move(ranges), [&trace, nesting = std::move(nesting)](RangeId id, Row& row) {
        const Range& range = trace.ranges[id];
        const Nesting& place = nesting[id];
        const std::string name = RangeLabel(range).text(trace);
        row.add(range.time.start, range.time.end, range.time.duration(), place.child_time,
                range.time.duration() - place.child_time, std::string(name));
        add_thread(row, trace, range.thread);
        row.add(place.level, place.children);
        add_lineage(row, trace, id, [&](RangeId child) { return nesting[child].parent; });
        row.add(std::string(size_t{2} * place.level, '-') + name);
      });
}

Table nvtx_gpu_proj_trace(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  const auto& projections = analysis.projections();
  auto ranges =
      filtered(trace.ranges.ids(), [&](RangeId id) { return projections[id].launches > 0; });
  sort_by(ranges,
          [&](RangeId id) { return std::pair(projections[id].time.start, projections[id].level); });

  const std::vector<Column> columns = {{"Name"},
                                       {"Projected Start", kTimestamp},
                                       {"Projected Duration", kDuration},
                                       {"Orig Start", kTimestamp, 2},
                                       {"Orig Duration", kDuration, 1},
                                       {"Style", kText, 6},
                                       {"PID", kId, 4},
                                       {"TID", kId, 3},
                                       {"NumGPUOps", kCount, 1},
                                       {"Lvl", kId, 3},
                                       {"NumChild", kCount, 5},
                                       {"RangeId", kId, 7},
                                       {"ParentId", kId, 7},
                                       {"RangeStack", kText, 8}};
  return make_table(columns, std::move(ranges),
                    [&trace, &projections, &index = analysis.range_index()](RangeId id, Row& row) {
                      const Range& range = trace.ranges[id];
                      const analysis::Projection& projection = projections[id];
                      const RangeLabel label(range);
                      row.add(label.text(trace), projection.time.start, projection.time.duration(),
                              range.time.start, range.time.duration(), label.style_name());
                      add_thread(row, trace, range.thread);
                      row.add(projection.launches, projection.level, projection.children);
                      add_lineage(row, trace, id,
                                  [&](RangeId child) { return index.parent(child); });
                    });
}

}  // namespace gpuprof::output::reports
