#pragma once

// The values are those of the trace format.

#include "events/field.h"

namespace gpuprof {

using EnumValue = std::array<std::string_view, 2>;

enum class CopyKind : uint8_t {
  kUnknown = 0,
  kHostToDevice = 1,
  kDeviceToHost = 2,
  kHostToArray = 3,
  kArrayToHost = 4,
  kArrayToArray = 5,
  kArrayToDevice = 6,
  kDeviceToArray = 7,
  kDeviceToDevice = 8,
  kHostToHost = 9,
  kPeerToPeer = 10,
  kUnifiedHostToDevice = 11,
  kUnifiedDeviceToHost = 12,
  kUnifiedDeviceToDevice = 13,
};

inline constexpr auto kCopyKindValues = std::to_array<EnumValue>({
    {"UNKNOWN", "Unknown"},
    {"HTOD", "Host-to-Device"},
    {"DTOH", "Device-to-Host"},
    {"HTOA", "Host-to-Array"},
    {"ATOH", "Array-to-Host"},
    {"ATOA", "Array-to-Array"},
    {"ATOD", "Array-to-Device"},
    {"DTOA", "Device-to-Array"},
    {"DTOD", "Device-to-Device"},
    {"HTOH", "Host-to-Host"},
    {"PTOP", "Peer-to-Peer"},
    {"UVM_HTOD", "Unified Host-to-Device"},
    {"UVM_DTOH", "Unified Device-to-Host"},
    {"UVM_DTOD", "Unified Device-to-Device"},
});
inline constexpr EnumTable kCopyKinds{"ENUM_CUDA_MEMCPY_OPER", "CUDA_MEMCPY_KIND_",
                                      kCopyKindValues};

enum class MemoryKind : uint8_t {
  kPageable = 0,
  kPinned = 1,
  kDevice = 2,
  kArray = 3,
  kManaged = 4,
  kDeviceStatic = 5,
  kManagedStatic = 6,
  kUnknown = 7,
};

inline constexpr auto kMemoryKindValues = std::to_array<EnumValue>({
    {"PAGEABLE", "Pageable"},
    {"PINNED", "Pinned"},
    {"DEVICE", "Device"},
    {"ARRAY", "Array"},
    {"MANAGED", "Managed"},
    {"DEVICE_STATIC", "Device Static"},
    {"MANAGED_STATIC", "Managed Static"},
    {"UNKNOWN", "Unknown"},
});
inline constexpr EnumTable kMemoryKinds{"ENUM_CUDA_MEM_KIND", "CUDA_MEMOPR_MEMORY_KIND_",
                                        kMemoryKindValues,
                                        static_cast<int64_t>(MemoryKind::kUnknown)};

enum class MigrationCause : uint8_t {
  kUnknown = 0,
  kUserPrefetch = 1,
  kPageFault = 2,
  kSpeculative = 3,
  kEviction = 4,
  kAccessCounters = 5,
};

constexpr CopyKind to_copy_kind(int64_t number) {
  return static_cast<CopyKind>(kCopyKinds.known(number));
}

/// CUPTI and nvprof count memory kinds from 1.
constexpr MemoryKind from_cupti_memory_kind(int64_t number) {
  return static_cast<MemoryKind>(kMemoryKinds.known(std::max<int64_t>(number, 0) - 1));
}

constexpr std::string_view label(CopyKind kind) { return kCopyKinds.label(index_of(kind)); }
constexpr std::string_view label(MemoryKind kind) { return kMemoryKinds.label(index_of(kind)); }

constexpr bool is_host_memory(MemoryKind kind) {
  return kind == MemoryKind::kPageable || kind == MemoryKind::kPinned;
}

/// True for the copies over the host's bus that a program asks for; not for unified memory's.
constexpr bool crosses_to_or_from_host(CopyKind kind) {
  using enum CopyKind;
  return kind == kHostToDevice || kind == kDeviceToHost || kind == kHostToArray ||
         kind == kArrayToHost;
}

/// True if the driver moved unified memory.
constexpr bool is_migration(CopyKind kind) {
  using enum CopyKind;
  return kind == kUnifiedHostToDevice || kind == kUnifiedDeviceToHost ||
         kind == kUnifiedDeviceToDevice;
}

}  // namespace gpuprof
