#include "analysis/core/payload_uses.h"

#include "model/payload_strings.h"

namespace gpuprof::analysis {

FirstPayloadUses find_first_payload_uses(const Trace& trace) {
  FirstPayloadUses uses;
  const auto add = [&](const Range& range) {
    if (range.detail == 0) return;
    for_each_string_reference(trace.strings[trace.range_details[range.detail].json],
                              [&](StringId id) {
                                const Range*& first = uses[id];
                                if (first == nullptr || range.time.start < first->time.start)
                                  first = &range;
                              });
  };
  for (const Range& range : trace.ranges) add(range);
  for (const Range& mark : trace.marks) add(mark);
  return uses;
}

}  // namespace gpuprof::analysis
