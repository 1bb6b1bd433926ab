#pragma once

#include "analysis/diagnosis/origin.h"

namespace gpuprof::analysis {

/// What some slow instances of a range do that the typical ones do not.
struct TailCause {
  /// Where several explain an instance, the first tells a reader most.
  enum Kind : uint8_t {
    kCollection,
    kGil,
    kPreemption,
    /// Its thread is with other instances or with none, as while a coroutine awaits.
    kSuspended,
    kKernel,
    kPython,
    kRange,
    kCudaCall,
    kOsCall,
    kNativeFunction,
  };

  Kind kind;
  /// As "in reload (server.py:12)" or "waiting for the GIL".
  std::string text;
  std::optional<PythonFrame> frame = std::nullopt;
  /// The instances that it explains, the median of what it adds to each, and its share of what all
  /// the slow ones take more.
  size_t count = 0;
  Nanos excess{};
  double share = 0;
};

/// Up to three, largest first. Neither list may be empty.
std::vector<TailCause> find_tail_causes(const Analysis& analysis, const std::vector<Range>& slow,
                                        const std::vector<Range>& typical, Nanos median);

}  // namespace gpuprof::analysis
