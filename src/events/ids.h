#pragma once

// In a Trace, an id indexes its list of threads, streams or strings. In the spool it is the
// producer's own number: a Linux tid, CUPTI's stream id, or what define_string() gave.

#include <cstdint>

#include "base/containers/ids.h"

namespace gpuprof {

enum class StringId : uint32_t;
enum class RecordingId : uint32_t {};
enum class ProcessId : uint32_t {};
enum class ThreadId : uint32_t {};
enum class GpuId : uint32_t {};
enum class StreamId : uint32_t {};

/// Ties GPU work to the call that launched it. Unique within a process; zero means none.
enum class Correlation : uint64_t {};

/// What the frames of one call stack share.
enum class CallchainId : int64_t {};
inline constexpr CallchainId kNoCallchain{-1};

/// A producer gives this if it knows only the context, and the recorder looks the device up.
inline constexpr uint32_t kUnknownDevice = UINT32_MAX;

}  // namespace gpuprof
