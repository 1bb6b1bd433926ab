#pragma once

#include "record/drain/catalog.h"
#include "record/python/python_event.h"

namespace gpuprof::record {

/// Writes a window's Python samples and backtraces, and the frames of each stack once.
class PythonRows {
 public:
  /// Takes an event that has PythonLinks. The row gets `time` in place of the event's own. False if
  /// the event is damaged.
  bool write(storage::TraceWriter& writer, const Catalog& catalog, const ProcessFacts& process,
             const Event& event, Interval time);

  void serialize(Archive& archive) { archive(written_); }

 private:
  void write_frames(storage::TraceWriter& writer, const PythonFacts& facts, uint32_t stack);

  /// A bit for each stack.
  std::string written_;
};

}  // namespace gpuprof::record
