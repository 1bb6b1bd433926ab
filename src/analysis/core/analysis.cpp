
#include "analysis/core/analysis.h"

#include "analysis/core/library_use.h"
#include "analysis/kernels/catalog.h"
#include "analysis/python/python_stacks.h"
#include "analysis/pytorch/modules.h"
#include "analysis/pytorch/operators.h"
#include "analysis/pytorch/range_names.h"
#include "model/graphics.h"
#include "model/payload_strings.h"

namespace gpuprof::analysis {

Analysis::Analysis(const Trace& trace, RegionOptions options)
    : trace_(trace), options_(std::move(options)) {}
Analysis::~Analysis() = default;

const Launches& Analysis::launches() const {
  if (trace_.launches) return *trace_.launches;
  return launches_.get([this] { return find_launches(trace_); });
}

const RangeIndex& Analysis::range_index() const {
  return *range_index_.get([this] {
    auto index = std::make_unique<RangeIndex>(trace_);
    if (const std::optional<Diagnostic> note = index->crowding(); note && options_.warn)
      options_.warn(*note);
    return index;
  });
}

const RangeIndex& Analysis::nvtx_index() const {
  if (!has_graphics(trace_)) return range_index();
  return *nvtx_index_.get(
      [this] { return std::make_unique<RangeIndex>(trace_, RangeIndex::Scope::kNvtx); });
}

const Captures& Analysis::captures() const {
  return captures_.get([this] { return Captures(trace_, launches(), attribution()); });
}

StringId Analysis::construct_around(const Call& call) const {
  if (trace_.openacc.empty()) return {};
  const auto& constructs = *constructs_.get([this] {
    return std::make_unique<std::vector<LibraryUse>>(outermost_openacc_events(trace_));
  });
  const LibraryUse* construct = call_around(constructs, call);
  return construct != nullptr ? construct->name : StringId{};
}

std::vector<Diagnostic> Analysis::health() const {
  std::vector<Diagnostic> notes;
  for (const Recording& recording : trace_.recordings)
    append(notes, trace_.notes_on_results(recording));
  if (const std::optional<Diagnostic> note = range_index().crowding()) notes.push_back(*note);
  return notes;
}

const Attribution& Analysis::attribution() const {
  return *attribution_.get([this] {
    return std::make_unique<Attribution>(trace_, launches(), range_index(), options_.same_thread);
  });
}

const IdVector<RangeId, Projection>& Analysis::projections() const {
  return projections_.get([this] { return project_ranges(trace_, launches(), nvtx_index()); });
}

const RegionTree& Analysis::folded_regions() const {
  return options_.fold_numbered_names
             ? regions()
             : folded_regions_.get([this] { return build_regions(*this, true); });
}

const KernelCatalog& Analysis::kernels() const {
  return *kernels_.get([this] { return std::make_unique<KernelCatalog>(trace_); });
}

const PythonStacks& Analysis::python() const {
  return *python_.get([this] { return std::make_unique<PythonStacks>(trace_); });
}

const PytorchRoles& Analysis::pytorch_roles() const {
  return *pytorch_roles_.get([this] { return std::make_unique<PytorchRoles>(trace_); });
}

const Modules& Analysis::modules() const {
  return *modules_.get([this] { return std::make_unique<Modules>(find_modules(*this)); });
}

const Operators& Analysis::operators() const {
  return *operators_.get([this] { return std::make_unique<Operators>(find_operators(*this)); });
}

bool Analysis::has_operator_shapes() const {
  return has_operator_shapes_.get(
      [this] { return pytorch_roles().has(PytorchRole::kOperator) && may_have_shapes(trace_); });
}

const RegionTree& Analysis::regions() const {
  return regions_.get([this] { return build_regions(*this, options_.fold_numbered_names); });
}

std::pair<RegionId, Nanos> Analysis::region_at(ThreadId thread, Nanos time) const {
  const auto [range, until] = range_index().open_at(thread, time);
  return {range == kNone<RangeId> ? kRootRegion : regions().range_regions[range], until};
}

const DenseMap<StringId, Range>& Analysis::first_payload_uses() const {
  return first_payload_uses_.get([this] {
    DenseMap<StringId, Range> uses;
    const auto add = [&](const Range& range) {
      for_each_string_reference(trace_.strings[range.json], [&](StringId id) {
        Range& first = uses.get(id, [&] { return range; });
        if (range.time.start < first.time.start) first = range;
      });
    };
    for (const Range& range : trace_.ranges) add(range);
    for (const Range& mark : trace_.marks) add(mark);
    return uses;
  });
}

}  // namespace gpuprof::analysis
