#pragma once

#include <cstdint>

namespace gpuprof::storage {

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
constexpr GlobalId process_part(GlobalId id) {
  return GlobalId{static_cast<int64_t>(id) & ~kIdMask};
}
constexpr int64_t tid_of(GlobalId id) { return static_cast<int64_t>(id) & kIdMask; }
constexpr int64_t pid_of(GlobalId id) { return static_cast<int64_t>(id) >> kIdBits & kIdMask; }
constexpr int64_t vm_of(GlobalId id) { return static_cast<int64_t>(id) >> (2 * kIdBits) & 0xFF; }
constexpr int64_t hw_of(GlobalId id) {
  return static_cast<int64_t>(id) >> (2 * kIdBits + 8) & 0xFF;
}

constexpr GlobalId join_id(uint64_t hardware, uint64_t machine, uint64_t pid) {
  return static_cast<GlobalId>((hardware << 8 | machine) << 2 * kIdBits | (pid & kIdMask)
                                                                              << kIdBits);
}

/// What rows without a globalPid or globalTid are filed under.
inline constexpr GlobalId kUnknownProcess{-1 & ~kIdMask};

}  // namespace gpuprof::storage
