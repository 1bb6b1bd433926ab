#pragma once

#include <span>

#include "inject/cupti/activity_decoder.h"

namespace gpuprof::collector {

/// One of CUPTI's kinds of activity record.
struct ActivityRecord {
  CUpti_ActivityKind kind;
  void (*decode)(ActivityDecoder& out, const CUpti_Activity& record);
  /// For a warning. Null if the kind is not turned on when tracing starts.
  const char* description = nullptr;
  /// Null for a kind that tracing depends on.
  bool (*is_wanted)(const CuptiLibrary& cupti) = nullptr;
};

/// All that gpuprof decodes, in the order to turn them on.
std::span<const ActivityRecord> activity_records();

}  // namespace gpuprof::collector
