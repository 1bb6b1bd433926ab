#include "analysis/core/payload_uses.h"

#include "model/payload_strings.h"

namespace gpuprof::analysis {

FirstPayloadUses find_first_payload_uses(const Trace& trace) {
  FirstPayloadUses uses;
  const auto add = [&](const Range& range) {
    for_each_string_reference(trace.strings[range.json], [&](StringId id) {
      Range& first = uses.get(id, [&] { return range; });
      if (range.time.start < first.time.start) first = range;
    });
  };
  for (const Range& range : trace.ranges) add(range);
  for (const Range& mark : trace.marks) add(mark);
  return uses;
}

}  // namespace gpuprof::analysis
