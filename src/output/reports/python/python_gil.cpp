#include "analysis/core/statistics.h"
#include "analysis/selection/selection.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

struct GilUse {
  ThreadId thread{};
  std::array<Nanos, kPythonStateCount> sampled{};
  // From the ranges of python-gil.
  int64_t waits = 0;
  Nanos waiting{};
  Nanos longest_wait{};
  Nanos holding{};

  Nanos in(PythonState state) const { return sampled.at(index_of(state)); }
};

}  // namespace

Table python_gil(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  std::map<ThreadId, GilUse> uses;
  for (const PythonSample& sample : trace.python_samples) {
    if (sample.state != PythonState::kUnknown)
      add_to(uses[sample.thread].sampled.at(index_of(sample.state)),
             analysis::counted_time(trace, sample.thread, sample.time));
  }
  const bool is_sampled = !uses.empty();
  const StringId domain = trace.strings.find(kGilDomain);
  bool is_traced = false;
  for (const Range& range : trace.ranges) {
    if (range.domain != domain) continue;
    is_traced = true;
    GilUse& use = uses[range.thread];
    const Nanos time = analysis::counted_time(trace, range.thread, range.time);
    if (trace.strings[range.name] == kHoldingGil) add_to(use.holding, time);
    if (trace.strings[range.name] != kWaitingForGil) continue;
    ++use.waits;
    add_to(use.waiting, time);
    use.longest_wait = std::max(use.longest_wait, time);
  }
  std::vector<GilUse> rows;
  for (auto& [thread, use] : uses) {
    use.thread = thread;
    if (!is_traced) use.waiting = use.in(PythonState::kWaitingForGil);
    // The ranges leave out short holds.
    if (is_sampled) use.holding = use.in(PythonState::kRunning);
    rows.push_back(use);
  }
  sort_largest_first(rows, [](const GilUse& use) { return std::pair(use.waiting, use.holding); });
  const std::vector<Column> columns = {{"Waiting Time", kDuration},
                                       {"Waiting (%)", kPercent, 0, shown_if(is_sampled)},
                                       {"Waits", kCount, 2, shown_if(is_traced)},
                                       {"Longest Wait", kDuration, 3, shown_if(is_traced)},
                                       {"Holding Time", kDuration},
                                       {"Native Time", kDuration, 4, shown_if(is_sampled)},
                                       {"Blocked Time", kDuration, 5, shown_if(is_sampled)},
                                       {"PID", kId, 1},
                                       {"TID", kId},
                                       {"Thread", kText, 6}};
  Table table =
      make_table(columns, std::move(rows), [&trace, is_traced](const GilUse& use, Row& row) {
        const Nanos sampled = total_time(use.sampled, std::identity());
        row.add(use.waiting);
        row.add_if(sampled > Nanos(0),
                   std::min(analysis::percent(use.waiting.count(), sampled.count()), 100.0));
        row.add_if(is_traced, use.waits);
        row.add_if(is_traced, use.longest_wait);
        row.add(use.holding);
        row.add_if(sampled > Nanos(0), use.in(PythonState::kNative));
        row.add_if(sampled > Nanos(0), use.in(PythonState::kBlocked));
        add_thread(row, trace, use.thread);
        row.add(trace.strings[trace.threads[use.thread].name]);
      });
  if (table.row_count == 0) {
    table.note =
        "The trace says nothing of the GIL. gpuprof profile records it with -t python-gil, or with "
        "--python-sampling.";
  } else if (!is_traced) {
    table.note = "From samples. -t python-gil records each wait.";
  }
  return table;
}

}  // namespace gpuprof::output::reports
