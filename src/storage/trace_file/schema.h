#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gpuprof::storage {

/// Rises when a release could not read the files of the next. docs/trace-format.md has the rules.
inline constexpr int kFormatVersion = 1;

/// The CREATE TABLE statements of an empty trace.
std::string_view table_definitions();

struct ViewDefinition {
  std::string_view name;
  std::string_view select;
};
std::span<const ViewDefinition> view_definitions();

/// NVTX_EVENTS.eventType
enum class NvtxEventType : int {
  kCategoryName = 33,
  kMark = 34,
  kThreadName = 39,
  kPushPop = 59,
  kStartEnd = 60,
  kTextMark = 65,
  kTextPushPop = 70,
  kTextStartEnd = 71,
  kDomainName = 75,
};

/// eventClass, in the tables of calls.
enum class CallClass : int {
  kRuntime = 0,
  kDriver = 1,
  kOsRuntime = 27,
  kCudnn = 28,
  kCublas = 29,
  kBacktrace = 67,
  kOpenMp = 78
};

/// True of the rows with which nsys marks where it starts and stops tracing a library.
constexpr bool marks_tracing_edge(CallClass call_class) {
  const int number = static_cast<int>(call_class);
  return (number >= 31 && number <= 36) || number == 79 || number == 80;
}

/// ENUM_SAMPLING_THREAD_STATE
enum class StoredThreadState : int {
  kUnknown,
  kRunning,
  kInterruptible,
  kUninterruptible,
  kStopped,
  kTerminated,
  kUnscheduled,
  kWaiting,
  kOsRuntime
};

/// A globalPid or globalTid: thread in bits 0-23 and process in bits 24-47. The bits above, which
/// nsys uses for the machine, tell apart processes that had the same pid.
enum class GlobalId : int64_t {};

inline constexpr int kIdBits = 24;
inline constexpr int64_t kIdMask = (int64_t{1} << kIdBits) - 1;

constexpr GlobalId global_pid(int64_t pid, int64_t generation) {
  return GlobalId{(generation % 0x7FFF + 1) << (2 * kIdBits) | (pid & kIdMask) << kIdBits};
}
constexpr GlobalId global_tid(GlobalId process, int64_t tid) {
  return GlobalId{static_cast<int64_t>(process) | (tid & kIdMask)};
}
/// GPU_METRICS.typeId, whose low byte is the GPU's number.
constexpr int64_t metrics_type(uint32_t gpu) { return int64_t{0x1'0001} << 32 | gpu; }
constexpr uint32_t gpu_of_metrics(int64_t type) { return type & 0xFF; }
constexpr GlobalId process_part(GlobalId id) {
  return GlobalId{static_cast<int64_t>(id) & ~kIdMask};
}
constexpr int64_t tid_of(GlobalId id) { return static_cast<int64_t>(id) & kIdMask; }
constexpr int64_t pid_of(GlobalId id) { return static_cast<int64_t>(id) >> kIdBits & kIdMask; }
constexpr int64_t vm_of(GlobalId id) { return static_cast<int64_t>(id) >> (2 * kIdBits) & 0xFF; }
constexpr int64_t hw_of(GlobalId id) {
  return static_cast<int64_t>(id) >> (2 * kIdBits + 8) & 0xFF;
}

}  // namespace gpuprof::storage
