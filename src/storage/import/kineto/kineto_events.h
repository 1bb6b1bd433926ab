#pragma once

#include <map>
#include <string>

#include "base/json/json_cursor.h"
#include "model/identities.h"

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
  uint64_t event_count() const { return event_count_; }
  Recording& recording() { return trace_.recordings.front(); }

  Trace finish() &&;

 private:
  /// Fields as they stand in the text.
  struct RawEvent {
    std::string_view phase, category, name, pid, tid, start, duration;
    std::string_view argument_name, correlation, device, context, stream, bytes, registers,
        shared_bytes, graph, graph_node;
    std::string_view memory_device, memory_device_type, memory_allocated;
    Dimensions grid{};
    Dimensions block{};
  };

  static RawEvent parse(JsonCursor& json);
  void add_span(const RawEvent& event, Interval time);
  void add_gpu_op(const RawEvent& event, Interval time, OpKind kind);
  void add_memory_sample(const RawEvent& event, Nanos time);
  int64_t number_for(std::string_view id);
  ThreadId thread_of(const RawEvent& event);
  StringId intern(std::string_view raw) {
    return trace_.strings.intern(unescape_json(raw, scratch_));
  }

  Trace trace_;
  Identities ids_{trace_};
  std::string scratch_;
  StringPool named_ids_;
  std::map<int64_t, StringId> process_names_;
  std::map<std::pair<int64_t, int64_t>, StringId> thread_names_;
  std::map<int64_t, std::vector<Counter::Sample>> memory_;
  std::map<std::string, uint64_t, std::less<>> skipped_;
  DenseMap<StringId, StringId> base_names_;
  int64_t base_time_ = 0;
  uint64_t bad_times_ = 0;
  uint64_t event_count_ = 0;
  bool is_recognised_ = false;
};

}  // namespace gpuprof::storage
