#pragma once

#include <map>
#include <string>

#include "storage/import/kineto/kineto_fields.h"
#include "storage/import/kineto/kineto_ranks.h"

namespace gpuprof::storage {

/// Builds a trace from the pieces of a PyTorch profiler file. Each function parses its whole value
/// before it changes anything, so it can be called again if the text ran out.
class KinetoBuilder {
 public:
  KinetoBuilder();

  void read_event(JsonCursor& json);
  void read_top_level_member(std::string_view key, JsonCursor& json);

  /// False until something has been read that only PyTorch writes.
  bool is_recognised() const { return is_recognised_; }
  bool is_from_xla() const { return is_from_xla_; }
  uint64_t event_count() const { return event_count_; }
  Recording& recording() { return trace_.recordings.front(); }

  Trace finish() &&;

 private:
  /// One end of a flow.
  struct FlowEnd {
    Nanos time = Nanos::max();
    ThreadId thread{};
  };
  /// By process and id: the start and the end.
  using Flows = DenseMap<std::array<int64_t, 2>, std::array<FlowEnd, 2>>;

  void add_metadata(const RawEvent& event);
  void add_span(const RawEvent& event, Interval time);
  void add_range(const RawEvent& event, Interval time);
  StreamEvent on_stream(const RawEvent& event, Interval time, std::string_view number,
                        const Kind& kind);
  void add_gpu_op(const RawEvent& event, Interval time, OpKind kind);
  void add_sync(const RawEvent& event, Interval time);
  void add_memory_event(const RawEvent& event, Nanos time);
  void add_flow_end(Flows& flows, int64_t id, bool is_end, FlowEnd end);
  void add_flows();
  int64_t number_for(std::string_view id);
  ThreadId thread_of(const RawEvent& event);
  StringId intern(std::string_view raw) {
    return trace_.strings.intern(unescape_json(raw, scratch_));
  }

  Trace trace_;
  Identities ids_{trace_};
  std::string scratch_;
  StringPool named_ids_;
  std::string last_pid_;
  std::string last_tid_;
  ThreadId last_thread_ = kNone<ThreadId>;
  KinetoRanks ranks_;
  EventParser parser_;
  /// By number_for() the pid, and the tid.
  std::map<int64_t, StringId> process_names_;
  std::map<std::pair<int64_t, int64_t>, StringId> thread_names_;
  IdVector<ProcessId, int64_t> process_keys_;
  /// Those that the file draws, and those that sequence numbers imply.
  Flows flows_;
  Flows sequences_;
  /// Of the CUDA events that were waited for: the pid and the correlation id.
  DenseIndex<std::array<int64_t, 2>> recorded_events_;
  DenseMap<int32_t, StringId> memory_counters_;
  std::map<std::string, uint64_t, std::less<>> skipped_;
  DenseMap<StringId, StringId> base_names_;
  StringPool transfer_names_;
  DenseMap<StringId, Transfer> transfers_;
  int64_t base_time_ = 0;
  uint64_t bad_times_ = 0;
  uint64_t unnamed_kernels_ = 0;
  uint64_t event_count_ = 0;
  bool is_recognised_ = false;
  bool is_from_xla_ = false;
};

}  // namespace gpuprof::storage
