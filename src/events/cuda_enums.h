#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpuprof {

// The values are those of the trace format.

enum class CopyKind : uint8_t {
  kUnknown,
  kHostToDevice,
  kDeviceToHost,
  kHostToArray,
  kArrayToHost,
  kArrayToArray,
  kArrayToDevice,
  kDeviceToArray,
  kDeviceToDevice,
  kHostToHost,
  kPeerToPeer,
  kUnifiedHostToDevice,
  kUnifiedDeviceToHost,
  kUnifiedDeviceToDevice,
};
inline constexpr int kCopyKindCount = 14;

enum class MemoryKind : uint8_t {
  kPageable,
  kPinned,
  kDevice,
  kArray,
  kManaged,
  kDeviceStatic,
  kManagedStatic,
  kUnknown,
};
inline constexpr int kMemoryKindCount = 8;

enum class MigrationCause : uint8_t {
  kUnknown,
  kUserPrefetch,
  kPageFault,
  kSpeculative,
  kEviction,
  kAccessCounters,
};

CopyKind to_copy_kind(int64_t number);
MemoryKind to_memory_kind(int64_t number);

/// CUPTI and nvprof number memory kinds differently from the trace format.
MemoryKind from_cupti_memory_kind(int64_t number);

/// True for the copies over the host's bus that a program asks for; not for unified memory's.
inline bool crosses_to_or_from_host(CopyKind kind) {
  return kind >= CopyKind::kHostToDevice && kind <= CopyKind::kArrayToHost;
}

std::string_view label(CopyKind kind);
std::string_view label(MemoryKind kind);

/// "[CUDA memcpy Host-to-Device]"
std::string copy_operation_name(CopyKind kind);
inline constexpr std::string_view kMemsetOperationName = "[CUDA memset]";
inline constexpr std::string_view kGraphOperationName = "[CUDA graph]";

}  // namespace gpuprof
