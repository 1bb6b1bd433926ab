#pragma once

#include "record/drain/catalog.h"
#include "record/drain/event.h"

namespace gpuprof::record {

/// Writes a window's Python samples and backtraces, and the frames of each stack once.
class PythonRows {
 public:
  /// True for those that PythonStacks made. Their `closing` is the number of their stack.
  static bool takes(const Event& event) {
    return !event.closing.empty() &&
           (event.kind == &kPythonSample || event.kind == &kPythonBacktrace);
  }

  /// The row gets `time` in place of the event's own. False if the event is damaged.
  bool write(storage::TraceWriter& writer, const Catalog& catalog, const ProcessFacts& process,
             const Event& event, Interval time);

  void serialize(Archive& archive) { archive(written_); }

 private:
  void write_frames(storage::TraceWriter& writer, const PythonFacts& facts, uint32_t stack);

  /// A bit for each stack.
  std::string written_;
};

}  // namespace gpuprof::record
