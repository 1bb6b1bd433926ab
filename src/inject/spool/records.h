#pragma once

// Every record starts with a RecordHeader and is padded to eight bytes. "Then" in a comment means
// bytes that follow the struct.

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "events/library_call.h"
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
  kRuntimeCall,
  kDriverCall,
  /// A CallRecord whose name is a place in kOsCalls.
  kOsCall,
  kLibraryCall,
  kKernel,
  kCopy,
  kMemset,
  kGraph,
  kMemory,
  kCpuFault,
  kGpuFault,
  kStackCopy,
  kSync,
  // Made by gpuprof itself
  kGpuSample,
  kCpuEvent,
  /// A CallRecord. Then: the numbers of its frames.
  kCallStack,
  // Definitions
  kString,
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
  /// Made by the reader from a ProcessSlot.
  kProcess,
  // Made by gpuprof itself
  kMachine,
  kSeenProcess,
  kSeenThread,
  kSeenFrame,
};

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

struct CallRecord {
  RecordHeader header;
  uint32_t name;
  Timestamp start;
  Timestamp end;
  uint64_t correlation;
  int32_t tid;
  uint32_t result;
};

/// The result of a call that never returned.
inline constexpr int32_t kNoResult = INT32_MIN;

/// A thread at the end of a long CUDA call. Then: its stack, from `stack_pointer` up.
struct StackCopyRecord {
  /// Only its times and the low half of its correlation are set.
  CallRecord call;
  uint64_t program_counter;
  uint64_t stack_pointer;
  uint64_t frame_pointer;
  /// The stack went on beyond the copy.
  uint64_t is_cut;
};

/// Its times lie where a call's do.
struct LibraryCallRecord {
  RecordHeader header;
  uint32_t name;
  Timestamp start;
  Timestamp end;
  LibraryCallKind kind;
  int32_t tid;
  LibraryCallDetails details;
};

/// How every record of GPU work starts. Its times lie where a call's do.
struct GpuRecord {
  RecordHeader header;
  uint32_t device;
  Timestamp start;
  Timestamp end;
  uint64_t correlation;
  uint32_t context;
  uint32_t stream;
};

struct KernelRecord {
  GpuRecord gpu;
  uint32_t name;
  uint16_t registers;
  uint8_t launch_type;
  uint8_t cache_config;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  std::array<uint32_t, 3> cluster;
  uint32_t static_shared_bytes;
  uint32_t dynamic_shared_bytes;
  uint32_t shared_bytes_executed;
  uint32_t shared_limit_config;
  uint32_t local_bytes_per_thread;
  uint32_t graph;
  uint64_t local_bytes;
  int64_t grid_id;
  uint64_t graph_node;
};

/// Kinds are CUPTI's numbers.
struct CopyRecord {
  GpuRecord gpu;
  uint64_t bytes;
  uint64_t graph_node;
  uint64_t copy_count;
  /// The driver call within the runtime call, if it has an id of its own.
  uint64_t nested_correlation;
  uint32_t source_device;
  uint32_t source_context;
  uint32_t destination_device;
  uint32_t destination_context;
  uint16_t kind;
  uint16_t source_kind;
  uint16_t destination_kind;
  uint16_t is_peer;
  /// For a migration.
  uint64_t address;
  uint64_t cause;
};

struct MemsetRecord {
  GpuRecord gpu;
  uint64_t bytes;
  uint64_t graph_node;
  uint32_t value;
  uint32_t memory_kind;
};

struct GraphRecord {
  GpuRecord gpu;
  uint64_t graph;
};

/// Then: the name of a static variable.
struct MemoryRecord {
  GpuRecord gpu;
  uint64_t address;
  uint64_t bytes;
  uint64_t instruction;
  uint32_t memory_kind;
  uint32_t is_free;
};

struct FaultRecord {
  GpuRecord gpu;
  uint64_t address;
  /// The number of fault groups on a GPU, and the instruction on the CPU.
  uint64_t value;
  uint64_t access;
};

/// Has no device; the context tells.
struct SyncRecord {
  GpuRecord gpu;
  uint32_t type;
  uint32_t event;
  /// Zero before CUPTI 12.8.
  uint64_t event_sync;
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
};

struct ContextRecord {
  RecordHeader header;
  uint32_t context;
  uint32_t device;
  uint32_t null_stream;
};

struct StreamRecord {
  RecordHeader header;
  uint32_t context;
  uint32_t stream;
  int32_t priority;
  uint32_t flag;
  uint32_t unused;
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
static_assert(sizeof(CallRecord) == 40 && sizeof(GpuRecord) == 40 && sizeof(KernelRecord) == 136);
static_assert(sizeof(LibraryCallRecord) == 80 &&
              offsetof(LibraryCallRecord, start) == offsetof(GpuRecord, start));
static_assert(sizeof(CopyRecord) == 112 && sizeof(MemsetRecord) == 64);
static_assert(sizeof(MemoryRecord) == 72 && sizeof(FaultRecord) == 64);
static_assert(sizeof(GraphRecord) == 48 && sizeof(SyncRecord) == 56);
static_assert(sizeof(StackCopyRecord) == 72);
static_assert(sizeof(NameRecord) == 16 && sizeof(NoteRecord) == 8);
static_assert(sizeof(SchemaRecord) == 24 && sizeof(SchemaField) == 32 &&
              sizeof(DeviceRecord) == 56);
static_assert(sizeof(ContextRecord) == 16 && sizeof(StreamRecord) == 24 &&
              sizeof(ProcessRecord) == 224);
static_assert(offsetof(CallRecord, start) == offsetof(GpuRecord, start) &&
              offsetof(CallRecord, correlation) == offsetof(GpuRecord, correlation));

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
