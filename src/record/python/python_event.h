#pragma once

#include "record/drain/event.h"

namespace gpuprof::record {

/// The `closing` of an Event that is a Python sample or backtrace.
struct PythonLinks {
  /// As PythonFacts numbers it.
  uint32_t stack = 0;
  /// The low half of its CUDA call's, or zero.
  uint32_t correlation = 0;

  /// Nothing for any other event.
  static std::optional<PythonLinks> of(const Event& event) {
    if (event.kind != &kPythonSample && event.kind != &kPythonBacktrace) return std::nullopt;
    return spool::peek<PythonLinks>(event.closing);
  }
};

}  // namespace gpuprof::record
