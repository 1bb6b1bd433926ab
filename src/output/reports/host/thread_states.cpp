#include <algorithm>

#include "analysis/core/statistics.h"
#include "analysis/cpu/thread_times.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {

Table thread_states(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  std::vector<analysis::ThreadTimes> threads = analysis::total_thread_times(trace.thread_spans);
  const bool has_reasons = std::ranges::any_of(threads, [](const analysis::ThreadTimes& thread) {
    return thread.states.has_reasons() && thread.states.off_cpu() > Nanos(0);
  });
  const std::vector<Column> columns = {{"Running", kDuration},
                                       {"Running (%)", kPercent},
                                       {"Off CPU", kDuration, has_reasons ? 3 : 0},
                                       {"Preempted", kDuration, 0, shown_if(has_reasons)},
                                       {"Blocked", kDuration, 0, shown_if(has_reasons)},
                                       {"Switches", kCount, 2},
                                       {"PID", kId, 1},
                                       {"TID", kId},
                                       {"Thread"},
                                       {"Process", kText, 4}};
  Table table = make_table(
      columns, std::move(threads), [&trace](const analysis::ThreadTimes& thread, Row& row) {
        const analysis::StateTimes& states = thread.states;
        const Nanos running = states[ThreadState::kRunning];
        row.add(running, analysis::percent(running.count(), states.total().count()),
                states.off_cpu());
        states.has_reasons()
            ? row.add(states[ThreadState::kPreempted], states[ThreadState::kBlocked])
            : row.add_missing(2);
        row.add(thread.switches);
        add_thread(row, trace, thread.thread);
        row.add(trace.strings[trace.threads[thread.thread].name],
                trace.strings[trace.process_of(thread.thread).name]);
      });
  if (table.row_count == 0) {
    table.note = trace.parent_threads ? "No context switch is selected."
                                      : "The trace has no context switches.";
    table.note += " gpuprof profile --cpuctxsw process-tree records them.";
  }
  return table;
}

}  // namespace gpuprof::output::reports
