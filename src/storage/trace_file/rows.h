#pragma once

// What TraceWriter takes. Times count from the start of the trace.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "model/trace.h"
#include "storage/trace_file/schema.h"

namespace gpuprof::storage {

using Payload = std::variant<std::monostate, uint64_t, int64_t, double, uint32_t, int32_t, float>;

/// A range, a mark, or the name of a domain, category or thread.
struct NvtxRow {
  NvtxEventType type = NvtxEventType::kPushPop;
  Interval time = {};
  GlobalId thread{};
  /// Only if the range ended on another thread.
  std::optional<GlobalId> end_thread = std::nullopt;
  /// A registered string, or else text.
  std::optional<StringId> text_id = std::nullopt;
  std::string_view text = {};
  uint32_t domain = 0;
  uint64_t range_id = 0;
  uint32_t category = 0;
  std::optional<uint32_t> color = std::nullopt;
  Payload payload = {};
  std::string_view json = {};
  /// RangeFlag bits.
  uint8_t flags = 0;
  bool is_json_partial = false;
};

/// One frame of a stack. Stacks are given innermost first.
struct FrameRow {
  Frame frame;
  /// The instruction's, or zero if it is not known.
  uint64_t address = 0;
};

/// What TraceWriter::add_callchain() gives. Zero means none.
enum class CallchainId : int64_t {};

struct CallRow {
  Interval time;
  CallClass call_class = CallClass::kRuntime;
  GlobalId thread{};
  Correlation correlation{};
  StringId name{};
  int64_t result = 0;
  /// Of a CUDA call.
  CallchainId callchain{};
};

struct CpuSampleRow {
  Nanos time;
  GlobalId thread;
  uint32_t cpu;
  std::span<const FrameRow> frames;
};

/// What a thread does from `time` until its next row. They may come in any order.
struct SwitchRow {
  enum class To : uint8_t {
    kRunning,
    kPreempted,
    kBlocked,
    /// Preempted or blocked.
    kOffCpu,
    kExited,
    /// Nothing is known from here on, as when records were lost.
    kUntraced,
  };

  Nanos time;
  GlobalId thread;
  uint32_t cpu;
  To to;
};

struct LibraryCallRow {
  Interval time;
  GlobalId thread{};
  StringId name{};
  LibraryCallKind kind{};
  LibraryCallDetails details;
};

/// A thread of a process that has this rank in MPI_COMM_WORLD.
struct MpiRankRow {
  GlobalId thread;
  int64_t rank;
};

/// The columns that all tables of GPU work begin with.
struct GpuRow {
  Interval time;
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t green_context = 0;
  uint32_t stream = 0;
  Correlation correlation{};
  GlobalId process{};
};

struct KernelRow {
  /// What only a live capture knows.
  struct Launch {
    uint32_t type;
    uint32_t cache_config;
    uint32_t local_bytes_per_thread;
    uint64_t local_bytes;
    int64_t grid_id;
    uint32_t shared_bytes_executed;
    uint32_t shared_limit_config;
    Dimensions cluster;
  };

  GpuRow gpu;
  StringId name{};
  Kernel kernel;
  std::optional<Launch> launch = std::nullopt;
};

struct CopyRow {
  GpuRow gpu;
  Transfer transfer;
  uint32_t source_context = 0;
  uint32_t destination_context = 0;
  uint64_t graph_node = 0;
  uint64_t copy_count = 0;
};

struct MemsetRow {
  GpuRow gpu;
  Transfer transfer;
  uint32_t value = 0;
  uint64_t graph_node = 0;
};

struct GraphRow {
  GpuRow gpu;
  uint32_t graph = 0;
};

struct SyncRow {
  GpuRow gpu;
  uint32_t type = 0;
  uint32_t event = 0;
  std::optional<uint64_t> event_sync = std::nullopt;
};

struct CounterRow {
  Nanos time;
  GlobalId process;
  StringId name;
  double value;
};

struct MemoryRow {
  GpuRow gpu;
  uint64_t address = 0;
  int64_t bytes = 0;
  MemoryKind kind = MemoryKind::kUnknown;
  bool is_free = false;
  std::string_view name = {};
  uint64_t instruction = 0;
};

struct PageFaultRow {
  Interval time;
  GlobalId process{};
  /// Nothing for the CPU.
  std::optional<uint32_t> device;
  uint64_t address = 0;
  int64_t count = 1;
  uint32_t access = 0;
  uint64_t instruction = 0;
};

struct MetricNameRow {
  uint32_t gpu;
  uint32_t metric;
  std::string_view name;
};

struct MetricRow {
  Nanos time;
  uint32_t gpu;
  uint32_t metric;
  double value;
};

struct ProcessRow {
  GlobalId id{};
  std::string_view name;
  std::optional<int64_t> rank;
  std::optional<int64_t> parent_pid = std::nullopt;
  std::optional<Interval> life = std::nullopt;
  bool cut_off = false;
  std::string_view cupti_path = {};
  uint32_t cupti_version = 0;
};

struct ThreadRow {
  GlobalId thread;
  StringId name;
  std::optional<int64_t> priority;
};

struct GpuInfoRow {
  Gpu gpu;
  uint64_t l2_bytes = 0;
  uint64_t bytes_per_second = 0;
  uint64_t clock_hertz = 0;
};

/// The GPU that a process knows as `device`.
struct DeviceRow {
  GlobalId process;
  uint32_t device;
  uint32_t gpu;
};

struct ContextRow {
  GlobalId process;
  uint32_t device;
  uint32_t context;
  uint32_t null_stream;
};

struct StreamRow {
  GlobalId process;
  uint32_t context;
  uint32_t stream;
  int32_t priority;
  uint32_t flag;
};

struct StreamNameRow {
  GlobalId process;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  std::string_view name;
};

}  // namespace gpuprof::storage
