#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "analysis/core/analysis.h"

namespace gpuprof::analysis {

/// A call that the program made into a GPU library, with the work that it launched.
struct LibraryUse {
  Interval time;
  ThreadId thread{};
  StringId name{};
  /// The payload of its range, if that was loaded.
  StringId json{};
  int64_t kernels = 0;
  /// Of kernels, copies, memsets and graphs.
  Nanos gpu_time{};
  /// Set if it is PyTorch's range around a collective: the payload of the range around that.
  std::optional<StringId> outer_json = std::nullopt;
};

/// The library's push/pop ranges in `domain`, and any library calls of `kind`, by thread and time.
/// Those that it made to itself count as part of the outer one, so that no time is counted twice.
std::vector<LibraryUse> outermost_library_calls(const Trace& trace, std::string_view domain,
                                                std::optional<LibraryCallKind> kind);

/// The one of those that holds the launch, or null.
const LibraryUse* call_around(const std::vector<LibraryUse>& uses, const Call& launch);

/// Those calls with their GPU work. Where NCCL has none, PyTorch's ranges around its collectives
/// stand in.
std::vector<LibraryUse> find_library_use(const Analysis& analysis, std::string_view domain,
                                         std::optional<LibraryCallKind> kind);

}  // namespace gpuprof::analysis
