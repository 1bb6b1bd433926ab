#pragma once

// The predefined types of NVTX's payload extension, which the collector lays out and the drain
// decodes.

#include <nvtx3/nvToolsExtPayload.h>

#include <cstdint>

namespace gpuprof::spool {

/// Our own schema, from the top of NVTX's reserved ids: the members of a JSON object, as text.
inline constexpr uint64_t kJsonMembersSchema = (uint64_t{1} << 24) - 1;

struct PayloadType {
  enum Kind : uint8_t { kUnknown, kSigned, kUnsigned, kReal, kOpaque, kString, kRegisteredString };
  Kind kind = kUnknown;
  uint8_t size = 0;
};

constexpr PayloadType payload_type(uint64_t type) {
  using enum PayloadType::Kind;
  switch (type) {
    case NVTX_PAYLOAD_ENTRY_TYPE_CHAR:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT8: return {kSigned, 1};
    case NVTX_PAYLOAD_ENTRY_TYPE_SHORT:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT16: return {kSigned, 2};
    case NVTX_PAYLOAD_ENTRY_TYPE_INT:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT32: return {kSigned, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_LONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_LONGLONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT64: return {kSigned, 8};
    case NVTX_PAYLOAD_ENTRY_TYPE_UCHAR:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT8:
    case NVTX_PAYLOAD_ENTRY_TYPE_CHAR8:
    case NVTX_PAYLOAD_ENTRY_TYPE_BYTE: return {kUnsigned, 1};
    case NVTX_PAYLOAD_ENTRY_TYPE_USHORT:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT16:
    case NVTX_PAYLOAD_ENTRY_TYPE_CHAR16: return {kUnsigned, 2};
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT32:
    case NVTX_PAYLOAD_ENTRY_TYPE_WCHAR:
    case NVTX_PAYLOAD_ENTRY_TYPE_CHAR32:
    case NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY:
    case NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB:
    case NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT32:
    case NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT32: return {kUnsigned, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONGLONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_SIZE:
    case NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS:
    case NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT64: return {kUnsigned, 8};
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32: return {kReal, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64: return {kReal, 8};
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT16:
    case NVTX_PAYLOAD_ENTRY_TYPE_BF16: return {kOpaque, 2};
    case NVTX_PAYLOAD_ENTRY_TYPE_TF32: return {kOpaque, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_LONGDOUBLE:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT128:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT128:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT128: return {kOpaque, 16};
    case NVTX_PAYLOAD_ENTRY_TYPE_CSTRING:
    case NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8: return {kString, 1};
    case NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE: return {kRegisteredString, 8};
    default: return {};
  }
}

constexpr uint64_t array_kind(uint64_t flags) { return NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_TYPE(flags); }

/// The entry holds where its value is, and not the value.
constexpr bool is_offset(uint64_t flags) {
  return (flags & (NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE |
                   NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE)) != 0;
}

/// A string that is neither an array nor of fixed length is a pointer, which only the target can
/// follow.
constexpr bool is_string_pointer(uint64_t type, uint64_t flags, uint64_t array_detail) {
  return payload_type(type).kind == PayloadType::kString && !is_offset(flags) &&
         ((flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER) != 0 ||
          (array_kind(flags) == 0 && array_detail == 0));
}

}  // namespace gpuprof::spool
