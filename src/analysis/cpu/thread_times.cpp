#include "analysis/cpu/thread_times.h"

namespace gpuprof::analysis {

std::vector<ThreadTimes> total_thread_times(std::vector<ThreadSpan> spans) {
  sort_by(spans, [](const ThreadSpan& span) { return std::pair(span.thread, span.time.start); });
  std::vector<ThreadTimes> threads;
  for (size_t i = 0; i < spans.size(); ++i) {
    const ThreadSpan& span = spans[i];
    if (i == 0 || spans[i - 1].thread != span.thread) {
      threads.emplace_back().thread = span.thread;
    } else if (spans[i - 1].time.end == span.time.start &&
               spans[i - 1].state == ThreadState::kRunning && span.state != ThreadState::kRunning) {
      ++threads.back().switches;
    }
    threads.back().states.add(span.state, span.time.duration());
  }
  sort_largest_first(threads, [](auto& thread) { return thread.states[ThreadState::kRunning]; });
  return threads;
}

}  // namespace gpuprof::analysis
