#include "events/cuda_enums.h"

#include <fmt/format.h>

#include <array>

namespace gpuprof {

CopyKind to_copy_kind(int64_t number) {
  return number >= 0 && number < kCopyKindCount ? static_cast<CopyKind>(number)
                                                : CopyKind::kUnknown;
}

MemoryKind to_memory_kind(int64_t number) {
  return number >= 0 && number < kMemoryKindCount ? static_cast<MemoryKind>(number)
                                                  : MemoryKind::kUnknown;
}

MemoryKind from_cupti_memory_kind(int64_t number) {
  return number > 0 ? to_memory_kind(number - 1) : MemoryKind::kUnknown;
}

std::string_view label(CopyKind kind) {
  constexpr std::array<std::string_view, kCopyKindCount> kLabels = {"Unknown",
                                                                    "Host-to-Device",
                                                                    "Device-to-Host",
                                                                    "Host-to-Array",
                                                                    "Array-to-Host",
                                                                    "Array-to-Array",
                                                                    "Array-to-Device",
                                                                    "Device-to-Array",
                                                                    "Device-to-Device",
                                                                    "Host-to-Host",
                                                                    "Peer-to-Peer",
                                                                    "Unified Host-to-Device",
                                                                    "Unified Device-to-Host",
                                                                    "Unified Device-to-Device"};
  return kLabels.at(static_cast<size_t>(kind));
}

std::string_view label(MemoryKind kind) {
  constexpr std::array<std::string_view, kMemoryKindCount> kLabels = {
      "Pageable", "Pinned",        "Device",         "Array",
      "Managed",  "Device Static", "Managed Static", "Unknown"};
  return kLabels.at(static_cast<size_t>(kind));
}

std::string copy_operation_name(CopyKind kind) {
  return fmt::format("[CUDA memcpy {}]", label(kind));
}

}  // namespace gpuprof
