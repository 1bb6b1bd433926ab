#include "analysis/cpu/thread_times.h"

#include <algorithm>

#include "analysis/core/ordering.h"

namespace gpuprof::analysis {

std::vector<ThreadTimes> total_thread_times(std::vector<ThreadSpan> spans) {
  sort_nearly_sorted(spans, [](const ThreadSpan& a, const ThreadSpan& b) {
    return std::tie(a.thread, a.time.start) < std::tie(b.thread, b.time.start);
  });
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
  std::ranges::stable_sort(threads, std::greater(), [](const ThreadTimes& thread) {
    return thread.states[ThreadState::kRunning];
  });
  return threads;
}

}  // namespace gpuprof::analysis
