#include "analysis/steps/repeated_ranges.h"

#include "analysis/pytorch/range_names.h"
#include "analysis/steps/step_names.h"
#include "model/names/names.h"

namespace gpuprof::analysis {

std::vector<RepeatedRange> find_repeated_ranges(const Analysis& analysis, int64_t fewest) {
  constexpr size_t kMostUnits = 8;
  struct Named {
    int64_t instances = 0;
    Nanos time{};
    RegionId outermost = kNone<RegionId>;
  };
  const Trace& trace = analysis.trace();
  const RegionTree& tree = analysis.regions();
  StringPool names;
  const auto folded = mapped(
      tree.names.ids(), [&](StringId id) { return names.intern(fold_numbers(tree.names[id])); });
  const auto name_of = [&](RegionId id) { return folded[index_of(tree.regions[id].name)]; };
  IdVector<StringId, Named> named(names.size());
  for (const RegionId id : tree.regions.ids())
    named[name_of(id)].instances += tree.regions[id].instances;

  // The name of the outermost repeated range around each region, or its own.
  IdVector<RegionId, StringId> units(tree.regions.size(), kNone<StringId>);
  for (const RegionId id : tree.regions.ids()) {
    const Region& region = tree.regions[id];
    if (id == kRootRegion || is_of_interpreter(trace.strings[region.domain])) continue;
    Named& own = named[name_of(id)];
    units[id] = units[region.parent];
    if (units[id] != kNone<StringId> || own.instances < fewest) continue;
    units[id] = name_of(id);
    add_to(own.time, region.cpu_time);
    if (own.outermost == kNone<RegionId> || region.cpu_time > tree.regions[own.outermost].cpu_time)
      own.outermost = id;
  }

  std::vector<RepeatedRange> found;
  IdVector<StringId, size_t> places(names.size(), SIZE_MAX);
  for (const StringId id :
       ids_by<StringId>(names.size(), [&](StringId each) { return -named[each].time; })) {
    if (found.size() == kMostUnits || named[id].outermost == kNone<RegionId>) continue;
    places[id] = found.size();
    found.push_back({std::string(names[id]), named[id].outermost});
  }
  if (found.empty()) return found;
  for (const RangeId id : trace.ranges.ids()) {
    const RegionId region = tree.range_regions[id];
    // Requests that overlap on one thread may lie within each other.
    if (units[region] != name_of(region) || places[units[region]] == SIZE_MAX) continue;
    const Range& range = trace.ranges[id];
    if (analysis.pytorch_roles().of(range) == PytorchRole::kOther &&
        !(analysis.range_index().has_steps_apart(range.thread) &&
          trace.strings[range.domain] == kPytorchDomain &&
          is_pytorch_step(trace.strings[range.name])))
      found[places[units[region]]].instances.push_back(id);
  }
  std::erase_if(found,
                [&](const RepeatedRange& each) { return std::ssize(each.instances) < fewest; });
  return found;
}

}  // namespace gpuprof::analysis
