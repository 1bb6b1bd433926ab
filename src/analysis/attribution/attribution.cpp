#include "analysis/attribution/attribution.h"

#include "analysis/attribution/lending.h"

namespace gpuprof::analysis {

Attribution::Attribution(const Trace& trace, const Launches& launches, const RangeIndex& index,
                         bool same_thread)
    : trace_(trace), index_(index) {
  if (!trace.parent_threads && !same_thread && !launches.empty() && !trace.ranges.empty() &&
      trace.threads.size() > 1)
    found_ = find_lenders(trace, launches, index);
}

RangeId Attribution::innermost(CallId launch) const {
  if (launch == kNone<CallId>) return kNone<RangeId>;
  const Call& call = trace_.calls[launch];
  const RangeId own = index_.innermost(call.thread, call.time);
  if (own != kNone<RangeId> || parents_.of(launch) == kNone<ThreadId>) return own;
  return index_.innermost(parents_.of(launch), call.time);
}

void Attribution::append_ranges(CallId launch, std::vector<RangeId>& out) const {
  append_path(innermost(launch), out);
}

void Attribution::append_path(RangeId range, std::vector<RangeId>& out) const {
  const auto first = std::ssize(out);
  // A lender may work for a third thread in turn. Ranges of equal times could lend in a circle.
  constexpr int kMostThreads = 4;
  for (int threads = 0; range != kNone<RangeId>;) {
    out.push_back(range);
    if (index_.parent(range) != kNone<RangeId>) {
      range = index_.parent(range);
    } else if (parents_.of(range) != kNone<ThreadId> && ++threads < kMostThreads) {
      range = index_.innermost(parents_.of(range), trace_.ranges[range].time);
    } else {
      break;
    }
  }
  std::reverse(out.begin() + first, out.end());
}

}  // namespace gpuprof::analysis
