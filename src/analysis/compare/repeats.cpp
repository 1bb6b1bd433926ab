#include "analysis/compare/repeats.h"

#include <set>

#include "analysis/elapsed/timing.h"

namespace gpuprof::analysis {

std::optional<std::pair<std::string, std::string>> find_likely_repeats(const Trace& trace) {
  if (trace.recordings.size() < 2) return std::nullopt;
  IdVector<RecordingId, Interval> spans = range_spans(trace);
  IdVector<RecordingId, std::set<std::pair<std::string, uint32_t>>> gpus(spans.size());
  for (const GpuOp& op : trace.ops)
    spans[trace.processes[trace.process_id(op)].recording].include(op.time);
  for (const Stream& stream : trace.streams) {
    const Gpu& gpu = trace.gpus[stream.gpu];
    gpus[trace.processes[stream.process].recording].emplace(gpu.uuid, gpu.number);
  }

  const auto paths = [&](RecordingId a, RecordingId b) {
    return std::pair(trace.recordings[a].path, trace.recordings[b].path);
  };
  std::map<int64_t, RecordingId> by_rank;
  std::map<std::pair<std::string, decltype(gpus)::value_type>, RecordingId> by_place;
  std::optional<RecordingId> previous;
  for (const RecordingId id : trace.recordings.ids()) {
    const Recording& recording = trace.recordings[id];
    if (recording.rank) {
      const auto [first, is_new] = by_rank.try_emplace(*recording.rank, id);
      if (!is_new) return paths(first->second, id);
    } else if (!spans[id].is_nothing()) {
      const auto [first, is_new] = by_place.try_emplace({recording.host, gpus[id]}, id);
      if (!is_new && !gpus[id].empty()) return paths(first->second, id);
      if (previous && !spans[*previous].touches(spans[id])) return paths(*previous, id);
      previous = id;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> only_rank(const Trace& trace) {
  return trace.recordings.size() == 1 ? trace.recordings.front().rank : std::nullopt;
}

}  // namespace gpuprof::analysis
