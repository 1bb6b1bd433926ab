#pragma once

#include <memory>

#include "base/containers/sorting.h"
#include "model/coverage.h"
#include "model/gpu_ops.h"
#include "model/joined.h"
#include "model/parts.h"
#include "model/recording.h"

namespace gpuprof {

struct KernelCounters;

enum class CallId : uint32_t {};
enum class RangeId : uint32_t {};

/// For each GPU operation, the call that launched it, or kNone.
using Launches = IdVector<OpId, CallId>;

/// For each range and launch, the thread whose ranges it inherits, or kNone.
struct ParentThreads {
  ThreadId of(RangeId range) const { return id_at<ThreadId>(of_ranges[index_of(range)]); }
  ThreadId of(CallId call) const { return id_at<ThreadId>(of_calls[index_of(call)]); }

  /// -1 packs well beside small numbers, and becomes kNone.
  PackedInts of_ranges{-1};
  PackedInts of_calls{-1};
};

/// Processes that use the same GPUs share a list.
using IdleTimes = IdVector<ProcessId, std::shared_ptr<const Coverage>>;

/// All that events refer to.
struct TraceFacts {
  StringPool strings;
  IdVector<RecordingId, Recording> recordings;
  IdVector<ProcessId, Process> processes;
  IdVector<ThreadId, Thread> threads;
  IdVector<GpuId, Gpu> gpus;
  IdVector<StreamId, Stream> streams;

  /// What was read.
  Parts parts = kEverything;
  /// False if the file has no place for ranges at all.
  bool has_range_table = false;
  /// Set in a selection of idle time: when each process's GPUs were idle, in order. Calls and
  /// ranges are still whole, and summaries count only this much of them.
  std::optional<IdleTimes> idle_times;
  /// More kernels that count as communication, as matches_kernel() takes them.
  std::vector<std::string> communication_patterns;
  /// Set if Nsight Compute's counters were joined to it, which is done after any merge.
  std::shared_ptr<const std::vector<KernelCounters>> kernel_counters;

  /// Its diagnostics that bear on results. Among several recordings, each names its file.
  std::vector<Diagnostic> notes_on_results(const Recording& recording,
                                           bool names_file = false) const;
  bool communicates(StringId kernel) const;
  const Process& process_of(ThreadId thread) const { return processes[threads[thread].process]; }
  GpuId gpu_of(const GpuOp& op) const { return streams[op.stream].gpu; }
  ProcessId process_id(ThreadId thread) const { return threads[thread].process; }
  ProcessId process_id(const GpuOp& op) const { return streams[op.stream].process; }

  /// The field that says whose an event is: its thread, stream or process. Kind::kNoField if none.
  static size_t owner_field(const Kind& kind);
  /// The process, given that field's value.
  ProcessId process_id(Role role, int64_t owner) const;
  ProcessId process_id(const EventTable& table, size_t row) const {
    const size_t field = owner_field(table.kind());
    return process_id(table.kind().fields[field].role, table.get(field, row));
  }
};

/// What is known of a run: a table for each kind, and typed views of them. Events are in no
/// particular order.
struct Trace : TraceFacts, JoinedEvents {
  /// With no events yet.
  explicit Trace(const TraceFacts& facts);
  // Out of line, since each is much code.
  Trace();
  Trace(Trace&& other) noexcept;
  Trace& operator=(Trace&& other) noexcept;
  ~Trace();

  EventTable& table(const Kind& kind) { return tables[number_of(kind)]; }
  const EventTable& table(const Kind& kind) const { return tables[number_of(kind)]; }
  Columns columns_of(const Kind& kind) const { return columns_at(kind, parts.levels[kind]); }

  /// For importers. Sets the name, if the kind has a rule for it.
  OpId add_op(OpKind kind, StreamEvent& event);

  /// Passes the kind's rows through `edit`, which may change or filter them.
  void rewrite(const Kind& kind, const BatchVisitor& edit);
  /// Lists the operations anew, kind by kind.
  void list_ops();

  /// For kinds that share a struct. It is slower than a view.
  template <class Event, class Visit>
  void for_each(const Kind& kind, Visit visit) const {
    const EventTable& rows = table(kind);
    for (size_t row = 0; row < rows.size(); ++row) {
      Event event{};
      for (size_t i = 0; i < kind.fields.size(); ++i) {
        if (kind.fields[i].size != 0 && kind.fields[i].level != Level::kStored)
          set_member(&event, kind.fields[i], rows.get(i, row));
      }
      visit(event);
    }
  }

  [[gnu::always_inline]] Transfer transfer(const GpuOp& op) const {
    return op.kind == OpKind::kCopy ? copies[op.row] : memsets[op.row];
  }
  const Counter* find_metric(GpuId gpu, std::string_view name) const;

  /// From the start of the program's first event to the end of its last. With `of_source`, also
  /// those that a selection left out.
  Interval event_span(bool of_source = false) const;

  bool is_selection() const { return parent_threads.has_value(); }
  /// Also true for one that was saved and read again. Its gaps and edges are not the program's.
  bool holds_selection() const;

  /// The views point into this, so it is never resized.
  std::vector<EventTable> tables = mapped(kKinds, [](auto* kind) { return EventTable(*kind); });
  Events<Call, kCudaCall, CallId> calls{table(kCudaCall)};
  Events<Call, kOsCall> os_calls{table(kOsCall)};
  Events<Range, kRange, RangeId> ranges{table(kRange)};
  Events<Range, kMark> marks{table(kMark)};
  Events<Kernel, kKernel> kernels{table(kKernel)};
  Events<Transfer, kCopy> copies{table(kCopy)};
  Events<Transfer, kMemset> memsets{table(kMemset)};
  Events<GraphRun, kGraph> graphs{table(kGraph)};
  Events<MemoryEvent, kMemoryEvent> memory_events{table(kMemoryEvent)};
  Events<CapturedRange, kCapturedRange> captured_ranges{table(kCapturedRange)};
  GpuOps ops{[this](const Kind& kind) -> const EventTable& { return table(kind); }};

  /// Set if the health check has worked them out.
  std::optional<Launches> launches;
  /// Set in a selection, where it could no longer be worked out.
  std::optional<ParentThreads> parent_threads;
  /// For each GPU, when it ran work that a selection left out, between the work that was kept. In
  /// order and apart. Empty unless this is a selection.
  IdVector<GpuId, std::vector<Interval>> left_out;
  /// The calls and GPU work that a selection was taken from, if they were kept.
  std::shared_ptr<const Trace> whole;
};

Launches find_launches(const Trace& trace);
std::vector<OpId> ops_by_start(const Trace& trace);
std::vector<OpId> ops_of(const Trace& trace, OpKind kind);

/// Zero if it is no node of a graph.
inline uint64_t graph_node_of(const Trace& trace, const GpuOp& op) {
  return op.kind == OpKind::kKernel ? trace.kernels[op.row].graph_node
         : op.is_transfer()         ? trace.transfer(op).graph_node
                                    : 0;
}

inline bool is_migration(const Trace& trace, const GpuOp& op) {
  return op.kind == OpKind::kCopy && is_migration(trace.copies[op.row].kind);
}

}  // namespace gpuprof
