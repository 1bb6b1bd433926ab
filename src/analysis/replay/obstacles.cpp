#include "analysis/replay/obstacles.h"

#include "analysis/core/intervals.h"

namespace gpuprof::analysis::replay {

std::optional<std::string_view> obstacle_to_replay(const Trace& trace) {
  if (trace.table(kGraphicsFrame).size() + trace.table(kVulkanWork).size() +
          trace.table(kOpenGlWork).size() >
      0)
    return "a replay knows nothing of graphics queues or of the display";
  if (trace.left_out.empty() && trace.recordings.size() == 1) return std::nullopt;
  IdVector<GpuId, Interval> spans(trace.gpus.size(), Interval::nothing());
  for (const GpuOp& op : trace.ops) spans[trace.gpu_of(op)].include(op.time);
  IdVector<RecordingId, Interval> recordings(trace.recordings.size(), Interval::nothing());
  for (const GpuId gpu : spans.ids()) {
    if (spans[gpu].is_nothing()) continue;
    // A replay would take the wait for that work to be the host's own time.
    if (!trace.left_out.empty() && total_length(trace.left_out[gpu]) > spans[gpu].duration() / 50)
      return "the selection leaves out GPU work that ran in between; select by time, or whole "
             "steps";
    recordings[trace.gpus[gpu].recording].include(spans[gpu]);
  }
  std::erase_if(recordings, [](Interval span) { return span.is_nothing(); });
  if (union_of(std::move(recordings)).size() > 1)
    return "the traces do not overlap in time, as the ranks of one job would; use diff to compare "
           "runs";
  return std::nullopt;
}

}  // namespace gpuprof::analysis::replay
