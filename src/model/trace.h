#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/string_pool.h"
#include "events/cuda_enums.h"
#include "events/interval.h"
#include "events/library_call.h"
#include "model/call_stacks.h"
#include "model/device_metrics.h"

namespace gpuprof {

enum class RecordingId : uint32_t {};
enum class ProcessId : uint32_t {};
enum class ThreadId : uint32_t {};
enum class GpuId : uint32_t {};
enum class StreamId : uint32_t {};
enum class CallId : uint32_t {};
enum class OpId : uint32_t {};
enum class RangeId : uint32_t {};

/// Ties GPU work to the call that launched it. Unique within a process; zero means none.
enum class Correlation : uint64_t {};

enum class Severity : uint8_t { kInfo, kWarning, kLoss };

/// Something that was dropped, cut off, repaired or could not be traced.
struct Diagnostic {
  Severity severity = Severity::kInfo;
  std::string code;
  std::string message;
  uint64_t count = 1;
  std::optional<int64_t> pid = std::nullopt;

  /// The message, after the process that it is about.
  std::string text() const;
};

/// One input file. A trace has several when the ranks of a job are merged.
struct Recording {
  std::string path;
  std::string format;
  std::string command;
  std::string host;
  std::optional<int64_t> rank;
  /// When time zero was, in nanoseconds since 1970.
  std::optional<int64_t> wall_clock_origin;
  /// From the start of recording to its end, if the file says.
  Interval span = Interval::nothing();
  std::map<std::string, std::string> environment;
  /// Capture options and software versions.
  std::map<std::string, std::string> settings;
  std::vector<Diagnostic> diagnostics;
  /// Each ordered pair of the machine's GPUs.
  std::vector<GpuLink> topology;
};

/// One program image: exec, pid reuse and merged hosts each give a new Process with the same pid.
struct Process {
  RecordingId recording{};
  /// -1 if the file does not say.
  int64_t pid = -1;
  StringId name{};
  std::optional<int64_t> rank = std::nullopt;
};

struct Thread {
  ProcessId process{};
  int64_t tid = 0;
  StringId name{};
  std::optional<int64_t> priority = std::nullopt;
};

/// A physical device. Processes may know it under different numbers.
struct Gpu {
  RecordingId recording{};
  uint32_t number = 0;
  std::string name = {};
  std::string uuid = {};
  int64_t memory_bytes = 0;
  int64_t sm_count = 0;
  int64_t compute_major = 0;
  int64_t compute_minor = 0;
};

struct Stream {
  ProcessId process{};
  GpuId gpu{};
  /// The process's own number for the GPU.
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t green_context = 0;
  uint32_t number = 0;
  StringId name{};
};

/// A call into the CUDA runtime, the driver or the operating system.
struct Call {
  Interval time;
  Correlation correlation{};
  ThreadId thread{};
  StringId name{};
  int32_t result = 0;
  bool is_driver = false;
};

/// A call into MPI, something that OpenMP did, or nsys's record of a call into cuBLAS or cuDNN.
struct LibraryCall {
  Interval time;
  ThreadId thread{};
  StringId name{};
  LibraryCallKind kind{};
  LibraryCallDetails details = {};
};

enum class OpKind : uint8_t { kKernel, kCopy, kMemset, kGraph };

/// Work that ran on a GPU.
struct GpuOp {
  Interval time;
  Correlation correlation{};
  StreamId stream{};
  StringId name{};
  /// Indexes Trace::kernels, or Trace::transfers for a copy or memset. A graph's own id.
  uint32_t detail = 0;
  OpKind kind = OpKind::kKernel;

  bool is_transfer() const { return kind == OpKind::kCopy || kind == OpKind::kMemset; }
};

/// A wait by the host or a stream.
struct Sync {
  Interval time;
  Correlation correlation{};
  StreamId stream{};
  /// As in ENUM_CUPTI_SYNC_TYPE.
  uint32_t type = 0;
  uint32_t event = 0;
};

using Dimensions = std::array<uint32_t, 3>;

struct Kernel {
  StringId short_name{};
  StringId mangled_name{};
  Dimensions grid{};
  Dimensions block{};
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t graph = 0;
  uint64_t graph_node = 0;

  bool operator==(const Kernel&) const = default;
};

struct Transfer {
  int64_t bytes = 0;
  /// Known for peer copies; otherwise -1.
  int32_t source_device = -1;
  int32_t destination_device = -1;
  CopyKind kind = CopyKind::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  MigrationCause cause = MigrationCause::kUnknown;
  /// Known for migrations.
  uint64_t address = 0;
};

enum class RangeStyle : uint8_t { kPushPop, kStartEnd, kMark };

/// Why a range's times are not those of its own begin and end calls.
enum RangeFlag : uint8_t { kLeftOpen = 1, kClippedAtStart = 2, kClippedAtEnd = 4 };

/// What few ranges have, kept apart so that the rest stay small.
struct RangeDetail {
  std::optional<uint32_t> color;
  uint32_t category = 0;
  StringId category_name{};
  std::variant<std::monostate, int64_t, uint64_t, double> payload;
  /// A structured payload, as a JSON object. It refers to long strings: see payload_strings.h.
  StringId json{};
};

/// An NVTX range or mark.
struct Range {
  Interval time;
  ThreadId thread{};
  ThreadId end_thread{};
  StringId name{};
  StringId domain{};
  /// Its row in the file, which nsys's reports show as its id.
  uint32_t row = 0;
  /// Indexes Trace::range_details, whose first entry is blank.
  uint32_t detail = 0;
  RangeStyle style = RangeStyle::kPushPop;
  uint8_t flags = 0;
};

/// A value sampled over time, such as allocated memory.
struct Counter {
  struct Sample {
    Nanos time;
    double value;
  };
  ProcessId process{};
  StringId name{};
  std::vector<Sample> samples;
};

/// What was sampled of a GPU: one or more values, in order of time.
struct GpuMetric {
  GpuId gpu{};
  StringId name{};
  std::vector<Counter::Sample> samples;
};

/// An allocation or a free. It has no length.
struct MemoryEvent {
  Interval time;
  Correlation correlation{};
  ProcessId process{};
  /// kNone for host memory.
  GpuId gpu{};
  uint64_t address = 0;
  int64_t bytes = 0;
  /// Of a static variable.
  StringId name{};
  MemoryKind kind = MemoryKind::kUnknown;
  bool is_free = false;
};

/// Faults on unified memory.
struct PageFault {
  Interval time;
  ProcessId process{};
  /// kNone for the CPU.
  GpuId gpu = kNone<GpuId>;
  uint64_t address = 0;
  int64_t count = 1;
  /// As in ENUM_CUDA_UNIF_MEM_ACCESS_TYPE.
  uint32_t access = 0;
};

/// Where a running thread was at one instant. It has no length.
struct CpuSample {
  Interval time;
  ThreadId thread{};
  StackId stack = kNone<StackId>;
  uint32_t cpu = 0;
};

enum class ThreadState : uint8_t {
  kRunning,
  /// Ready to run, but the CPU was given to another thread.
  kPreempted,
  /// Waiting for something, and then for a CPU.
  kBlocked,
  /// One of those two: the file does not say which.
  kOffCpu,
};
inline constexpr size_t kThreadStateCount = 4;

std::string_view label(ThreadState state);

/// The time between two context switches. The spans of one thread do not overlap.
struct ThreadSpan {
  Interval time;
  ThreadId thread{};
  /// The CPU that it runs on, or last ran on.
  uint32_t cpu = 0;
  ThreadState state = ThreadState::kRunning;
  /// The state's label.
  StringId name{};
};

/// A CUDA call with the stack that made it. Few have one, so the call is repeated here.
struct Backtrace : Call {
  StackId stack = kNone<StackId>;
};

/// The thread whose ranges each range or launch inherits, or kNone. Empty if none inherits any.
struct ParentThreads {
  IdVector<RangeId, ThreadId> of_ranges;
  IdVector<CallId, ThreadId> of_calls;
};

/// What a reader is asked to load. Processes, GPUs and metadata always come.
enum Part : unsigned {
  kCalls = 1,
  kKernels = 2,
  kTransfers = 4,
  kGraphs = 8,
  kRanges = 16,
  kRangeDetails = 32,
  kOsCalls = 64,
  kSyncs = 128,
  kMetrics = 256,
  /// Allocations and page faults.
  kMemory = 512,
  kCpuSamples = 1024,
  kThreadStates = 2048,
  kBacktraces = 4096,
  kLibraryCalls = 8192,
  kGpuOps = kKernels | kTransfers | kGraphs,
  /// What it takes to say which range launched what.
  kAttribution = kCalls | kGpuOps | kRanges,
  kEverything = kAttribution | kLibraryCalls | kRangeDetails | kOsCalls | kSyncs | kMetrics |
                kMemory | kCpuSamples | kThreadStates | kBacktraces,
};
using Parts = unsigned;

/// Everything known about a run. Events are in no particular order.
struct Trace {
  StringPool strings;
  IdVector<RecordingId, Recording> recordings;
  IdVector<ProcessId, Process> processes;
  IdVector<ThreadId, Thread> threads;
  IdVector<GpuId, Gpu> gpus;
  IdVector<StreamId, Stream> streams;

  IdVector<CallId, Call> calls;
  std::vector<Call> os_calls;
  std::vector<LibraryCall> library_calls;
  IdVector<OpId, GpuOp> ops;
  /// Launches that are alike share one.
  DenseIndex<Kernel> kernels;
  std::vector<Transfer> transfers;
  std::vector<Sync> syncs;
  IdVector<RangeId, Range> ranges;
  std::vector<Range> marks;
  std::vector<RangeDetail> range_details = std::vector<RangeDetail>(1);
  std::vector<Counter> counters;
  std::vector<GpuMetric> gpu_metrics;
  std::vector<MemoryEvent> memory_events;
  std::vector<PageFault> page_faults;
  CallStacks stacks;
  std::vector<CpuSample> cpu_samples;
  std::vector<ThreadSpan> thread_spans;
  std::vector<Backtrace> backtraces;

  /// False if the file has no place for ranges at all.
  bool has_range_table = false;
  /// Set in a selection, where it could no longer be worked out.
  std::optional<ParentThreads> parent_threads;
  /// What a selection was taken from, if it was kept.
  std::shared_ptr<const Trace> whole;
  /// Set in a selection of idle time: when each process's GPUs were idle, in order. Calls and
  /// ranges are still whole, and summaries count only this much of them.
  std::optional<IdVector<ProcessId, std::vector<Interval>>> idle_times;

  const Process& process_of(ThreadId thread) const { return processes[threads[thread].process]; }
  ProcessId process_id(const GpuOp& op) const { return streams[op.stream].process; }

  OpId add_kernel(GpuOp op, const Kernel& kernel);
  OpId add_copy(GpuOp op, const Transfer& transfer);
  OpId add_memset(GpuOp op, const Transfer& transfer);
  OpId add_op_from(const Trace& other, GpuOp op);

  /// The same processes, devices, names and stacks, for a selection to fill.
  Trace without_events() const;

  /// Calls `visit` with each list of things that have a time.
  template <class Visit>
  void for_each_event_list(Visit visit) {
    std::apply([&](auto&... lists) { (visit(lists), ...); },
               std::tie(calls, os_calls, library_calls, ops, syncs, ranges, marks, memory_events,
                        page_faults, cpu_samples, thread_spans, backtraces));
  }

  const GpuMetric* find_metric(GpuId gpu, std::string_view name) const;

  /// From the first event's start to the last one's end.
  Interval event_span() const;
};

/// True if the driver moved unified memory.
inline bool is_migration(const Trace& trace, const GpuOp& op) {
  return op.kind == OpKind::kCopy &&
         trace.transfers[op.detail].kind >= CopyKind::kUnifiedHostToDevice;
}

/// Readers keep times within this, so that no difference of two can overflow.
inline constexpr Nanos kTimeLimit{(int64_t{1} << 62) - 1};

inline bool is_plausible(Interval time) {
  return time.start > -kTimeLimit && time.start <= time.end && time.end < kTimeLimit;
}

inline int64_t plausible_bytes(int64_t bytes) { return std::max<int64_t>(bytes, 0); }

/// Notes how many events a reader left out for their times, if any.
void note_impossible_times(Recording& recording, uint64_t count);

}  // namespace gpuprof
