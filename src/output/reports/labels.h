#pragma once

// How reports spell the things in a trace.

#include <optional>
#include <string>

#include "output/reports/report.h"

namespace gpuprof::output {

/// What an operation is grouped and shown by.
struct OpLabel {
  StringId name;
  /// Its innermost range under :nvtx-name, or else kNone.
  StringId range;
};

OpLabel label_op(const Analysis& analysis, const ReportOptions& options, OpId id);
void add_label(Row& row, const Trace& trace, OpLabel label);

/// What a range is grouped and shown by.
struct RangeLabel {
  StringId domain{};
  StringId name{};
  /// Wider than a bool, so that the key has no padding.
  uint32_t is_push_pop = 0;

  RangeLabel() = default;
  explicit RangeLabel(const Range& range)
      : domain(range.domain), name(range.name), is_push_pop(range.is_push_pop() ? 1 : 0) {}

  /// "domain:name", and ":name" in the default domain.
  std::string text(const Trace& trace) const;
  std::string_view style_name() const { return is_push_pop != 0 ? "PushPop" : "StartEnd"; }
};

/// " 128    1    1"
std::string dimensions_label(const Dimensions& size);

/// "NVIDIA A100 (0)"
std::string gpu_label(const Gpu& gpu);

inline std::optional<int64_t> known_pid(const Process& process) {
  return process.pid < 0 ? std::nullopt : std::optional(process.pid);
}

/// For a report with no rows: true if the source has the kind, so that the selection is to blame.
inline bool is_left_out(const Trace& trace, const Kind& kind) {
  return trace.is_selection() && !trace.table(kind).source_span.is_nothing();
}

/// Adds the PID and TID cells.
void add_thread(Row& row, const Trace& trace, ThreadId thread);

}  // namespace gpuprof::output
