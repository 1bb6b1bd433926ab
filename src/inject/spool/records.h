#pragma once

// Every record starts with a RecordHeader and is padded to eight bytes. "Then" in a comment means
// bytes that follow the struct.

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "events/interval.h"
#include "inject/spool/layout.h"

namespace gpuprof::spool {

enum class RecordType : uint8_t {
  kFragment = 1,
  // Events
  kPush,
  kPop,
  kStart,
  kEnd,
  kMark,
  /// An EventRecord.
  kEvent,
  kStackCopy,
  kPythonBacktrace,
  // Made by gpuprof itself
  kGpuSample,
  kCpuEvent,
  kCallStack,
  // Definitions
  kString,
  /// It takes three ids: for the demangled, the short and the mangled name.
  kKernelName,
  kDomain,
  kCategory,
  kOsThreadName,
  kNvtxThreadName,
  kStreamName,
  kSchema,
  kEnum,
  kDevice,
  kContext,
  kStream,
  kCupti,
  kMpiRank,
  /// What the process put in its own environment, as the workers of torch.multiprocessing do.
  kLateRank,
  kNote,
  /// The lines of /proc/self/maps that hold code, for kStackCopy.
  kCodeMap,
  kPythonInterpreter,
  /// A CodeAddressRecord. It takes two ids: for its source file and its function.
  kCodeAddress,
  /// A UcxWorkerRecord.
  kUcxWorker,
  /// Made by the reader from a ProcessSlot.
  kProcess,
  // Made by gpuprof itself
  kMachine,
  kSeenProcess,
  kSeenThread,
  kSeenFrame,
  kPythonStack,
  /// What a kCodeAddress stands for: a NameRecord whose `scope` is the line. Then: the file, a zero
  /// byte, and the function.
  kSourceLine,
};

constexpr bool is_nvtx(RecordType type) {
  using enum RecordType;
  return type == kPush || type == kPop || type == kStart || type == kEnd || type == kMark;
}

struct RecordHeader {
  RecordType type : 8;
  /// With the header, and without the padding.
  uint32_t size : 24;
};

inline constexpr size_t kMaxRecordSize = (size_t{1} << 24) - 1;
/// Longer strings are cut, and counted.
inline constexpr size_t kMaxStringSize = size_t{4} << 20;

constexpr size_t padded(size_t size) { return (size + 7) & ~size_t{7}; }

/// Then: part of a record that is too large for one chunk.
struct FragmentRecord {
  RecordHeader header;
  uint32_t offset;
};

/// Then: NvtxAttributes and payloads if flagged, and the name unless it is registered.
struct NvtxRecord {
  enum Flag : uint8_t {
    kHasAttributes = 1,
    kHasPayloads = 2,
    /// A pop that the collector made, since the thread has exited.
    kEndsWithThread = 4,
    // These three are pops for a range whose end the target may never learn.
    /// Ends nothing. Without a plain pop, the range ends where it was last confirmed, or is
    /// dropped.
    kMakesProvisional = 8,
    /// Ends nothing. The range lasts at least until now, and takes the name if one follows.
    kConfirms = 16,
    /// The range gets no plain pop.
    kAbandons = 32,
    /// A push for which it is no fault to be open when its process ends.
    kMayStayOpen = 64,
    /// A pop whose range turned out too short to keep.
    kDiscards = 128,
  };
  RecordHeader header;
  uint32_t domain : 24;
  uint32_t flags : 8;
  Timestamp time;
  /// The depth of a push or pop, or the id of a start or end.
  uint32_t key;
  /// A registered string, or zero.
  uint32_t string;
};

struct NvtxAttributes {
  uint32_t category;
  uint32_t color;
  uint32_t has_color;
  /// An nvtxPayloadType_t
  int32_t payload_type;
  uint64_t payload;
};

/// Payloads are a uint32_t with their total size, and then each of these.
/// Then: the payload, and the strings that it points to, each ending in NUL.
struct PayloadBlob {
  uint64_t schema;
  uint32_t size;
  uint32_t strings_size;
};

/// A thread at the end of a long CUDA call. Then: its stack, from `stack_pointer` up.
struct StackCopyRecord {
  RecordHeader header;
  uint32_t correlation;
  Interval time;
  uint64_t program_counter;
  uint64_t stack_pointer;
  uint64_t frame_pointer;
  /// The stack went on beyond the copy.
  uint64_t is_cut;
};

/// Then: the text. `id` is the string's, domain's, category's, thread's or stream's; for kCupti,
/// the library's version; for kMpiRank and kLateRank, the rank. `scope` is a category's domain or a
/// stream's context.
struct NameRecord {
  RecordHeader header;
  uint32_t id;
  uint32_t scope;
  uint32_t unused;
};

/// Then: the path of a program or library.
struct CodeAddressRecord {
  RecordHeader header;
  uint32_t id;
  /// As that file's own tables give it.
  uint64_t address;
};

struct UcxWorkerRecord {
  RecordHeader header;
  int32_t tid;
  uint64_t id;
};

/// Names the default stream of every context.
inline constexpr uint32_t kDefaultStream = UINT32_MAX;

/// Then: a code, a space, and a message for the user.
struct NoteRecord {
  enum Level : uint32_t { kInfo, kWarning, kLoss };
  RecordHeader header;
  Level level;
};

/// Then: for each field or enumerator, a SchemaField and its name.
struct SchemaRecord {
  RecordHeader header;
  uint32_t domain;
  uint64_t id;
  uint64_t size;
};

struct SchemaField {
  uint64_t flags;
  /// An NVTX type or a schema's id. For an enumerator, its value.
  uint64_t type;
  uint64_t array_detail;
  uint32_t offset;
  uint32_t name_size;
};

/// Then: the name.
struct DeviceRecord {
  RecordHeader header;
  uint32_t device;
  std::array<uint8_t, 16> uuid;
  uint64_t memory_bytes;
  uint64_t kilobytes_per_second;
  uint32_t l2_bytes;
  uint32_t clock_kilohertz;
  uint32_t sm_count;
  uint16_t compute_major;
  uint16_t compute_minor;
  // The most that one SM holds.
  uint32_t sm_shared_bytes;
  uint32_t sm_registers;
  uint32_t sm_warps;
  uint32_t sm_blocks;
};

struct StreamRecord {
  RecordHeader header;
  /// As in StreamInfo.
  uint32_t stream;
  uint32_t context;
  uint32_t device;
  int32_t priority;
  uint32_t flag;
};

struct ProcessRecord {
  RecordHeader header;
  uint32_t uses_cupti;
  ProcessIdentity identity;
  /// Zero while it lives.
  Timestamp ended_at;
  uint64_t cut_off;
  std::array<uint64_t, kTallyCount> tallies;
};

static_assert(sizeof(RecordHeader) == 4 && sizeof(FragmentRecord) == 8);
static_assert(sizeof(NvtxRecord) == 24 && sizeof(NvtxAttributes) == 24 &&
              sizeof(PayloadBlob) == 16);
static_assert(sizeof(StackCopyRecord) == 56);
static_assert(sizeof(NameRecord) == 16 && sizeof(NoteRecord) == 8);
static_assert(sizeof(SchemaRecord) == 24 && sizeof(SchemaField) == 32 &&
              sizeof(DeviceRecord) == 72);
static_assert(sizeof(StreamRecord) == 24 && sizeof(ProcessRecord) == 280);

/// Takes a T off the front of `bytes`, if there is one.
template <class T>
std::optional<T> take(std::string_view& bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

template <class T>
std::optional<T> peek(std::string_view bytes) {
  return take<T>(bytes);
}

/// The record must hold at least a header.
inline RecordType type_of(std::string_view record) { return static_cast<RecordType>(record[0]); }

template <class T>
void append_bytes(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace gpuprof::spool
