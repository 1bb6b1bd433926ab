#pragma once

#include <string>
#include <string_view>

#include "record/sampling/observations.h"
#include "record/sampling/unwind_table.h"

namespace gpuprof::record::sampling {

/// A record from a ring, which holds at least its header and the fields below.
struct KernelRecord {
  /// Copies a record, but for the unused end of a stack. Nothing if it is too short.
  static std::optional<KernelRecord> from_ring(std::string_view bytes, uint32_t cpu,
                                               Unwinding unwinding);

  /// A PERF_RECORD_ constant.
  uint32_t type = 0;
  uint16_t misc = 0;
  uint32_t cpu = 0;
  /// Of the thread that was running.
  int32_t pid = 0;
  int32_t tid = 0;
  int64_t time = 0;
  /// The rest.
  std::string body;
};

/// The body of a sample. It points into the record.
struct SampleBody {
  SampleBody(std::string_view body, Unwinding unwinding);

  uint64_t address = 0;
  /// The addresses that the kernel found by frame pointers.
  std::string_view chain;
  /// In user space. Those of a 32-bit program are left out.
  std::optional<ThreadImage> image;
  /// The bytes of the body that say anything.
  size_t used_size = 0;
};

}  // namespace gpuprof::record::sampling
