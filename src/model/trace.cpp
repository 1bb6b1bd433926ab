#include "model/trace.h"

#include "base/system/file.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof {

static_assert(std::ranges::all_of(kKinds, [](const Kind* kind) {
  const auto fits = [](const Field& field) { return field.size % 4 == 0 || field.size == 1; };
  return kind->fields.size() <= kMostFields && std::ranges::all_of(kind->fields, fits) &&
         kind->has(Role::kStart) == kind->has(Role::kEnd);
}));

std::string Diagnostic::text() const {
  return pid ? fmt::format("process {}: {}", *pid, message) : message;
}

bool Diagnostic::bears_on_results() const {
  return severity == Severity::kLoss || code.starts_with("counters-") ||
         (code == "no-cuda" && pid) ||
         (severity == Severity::kWarning &&
          is_one_of(code,
                    {"no-wall-clock", "wrong-type", "unresolved-names", "misdated", "before-launch",
                     "impossible-duration", "no-gpu-work", "malformed", "guessed-rank",
                     "unread-columns", "bad-cells", "no-index", "out-of-order", "duplicate",
                     "repeated-ids", "unbalanced-ranges", "no-python-payloads"}));
}

void note_fault(Recording& recording, const char* code, uint64_t count, uint64_t out_of,
                std::string message) {
  if (count == 0) return;
  // A trace that was converted holds what was found then.
  if (find_by(recording.diagnostics, &Diagnostic::message, message) != nullptr) return;
  recording.diagnostics.push_back({100 * count >= out_of ? Severity::kLoss : Severity::kWarning,
                                   code, std::move(message), count});
}

void note_impossible_times(Recording& recording, uint64_t count) {
  if (count > 0)
    recording.diagnostics.push_back(
        {Severity::kLoss, "bad-time",
         counted(count, "event") + " with missing or impossible times left out", count});
}

std::vector<Diagnostic> TraceFacts::notes_on_results(const Recording& recording,
                                                     bool names_file) const {
  auto notes = filtered(recording.diagnostics, std::mem_fn(&Diagnostic::bears_on_results));
  for (Diagnostic& note : notes) {
    if ((names_file || recordings.size() > 1) && !contains(note.message, file_name(recording.path)))
      note.message += " (in " + recording.path + ")";
  }
  return notes;
}

bool TraceFacts::communicates(StringId kernel) const {
  const auto matches = [&](auto& pattern) { return matches_kernel(pattern, strings[kernel]); };
  return is_communication_kernel(strings[kernel]) ||
         std::ranges::any_of(communication_patterns, matches);
}

size_t TraceFacts::owner_field(const Kind& kind) {
  return kind.find(kind.has(Role::kThread)   ? Role::kThread
                   : kind.has(Role::kStream) ? Role::kStream
                                             : Role::kProcess);
}

ProcessId TraceFacts::process_id(Role role, int64_t owner) const {
  return role == Role::kThread   ? threads[id_at<ThreadId>(owner)].process
         : role == Role::kStream ? streams[id_at<StreamId>(owner)].process
                                 : id_at<ProcessId>(owner);
}

Trace::Trace(const TraceFacts& facts) : TraceFacts(facts) {}
Trace::Trace() = default;
Trace::Trace(Trace&&) noexcept = default;
Trace& Trace::operator=(Trace&&) noexcept = default;
Trace::~Trace() = default;

OpId Trace::add_op(OpKind kind, StreamEvent& event) {
  const Kind& descriptor = kind_of(kind);
  const Naming& naming = descriptor.naming;
  if (!naming.constant.empty()) event.name = strings.intern(naming.constant);
  if (naming.make != nullptr)
    event.name = strings.intern(
        naming.make(get_member(&event, descriptor.fields[descriptor.find(naming.column)]), ""));
  event.device = streams[event.stream].device;
  event.context = streams[event.stream].context;
  table(descriptor).add(&event);
  return ops.add(kind, table(descriptor).size() - 1);
}

void Trace::rewrite(const Kind& kind, const BatchVisitor& edit) {
  EventTable& rows = table(kind);
  EventTable edited(kind);
  edited.add_extra_fields(rows.extra_fields());
  rows.scan(columns_of(kind), [&](Batch& batch) {
    edit(batch);
    edited.append(batch);
  });
  edited.source_span = rows.source_span == rows.span() ? edited.span() : rows.source_span;
  rows = std::move(edited);
}

void Trace::list_ops() {
  launches.reset();
  ops.clear();
  for (const OpKind kind : kOpKinds) {
    for (size_t row = 0, count = table(kind_of(kind)).size(); row < count; ++row)
      ops.add(kind, row);
  }
}

// Ids rise with time, so the calls of a process are nearly sorted already, and operations ask for
// them nearly in order. A sorted list searched from the last hit beats a hash table's cache misses.
Launches find_launches(const Trace& trace) {
  if (trace.ops.empty()) return {};
  IdVector<ProcessId, std::vector<CallId>> calls(trace.processes.size());
  if (calls.size() == 1) calls.front().reserve(trace.calls.size());
  for (const CallId id : trace.calls.ids()) {
    const Call& call = trace.calls[id];
    if (call.correlation != Correlation{}) calls[trace.process_id(call.thread)].push_back(id);
  }
  // A runtime call sorts before the driver call nested in it, and so wins.
  for (std::vector<CallId>& of_process : calls) {
    sort_by(of_process, [&](CallId id) {
      return std::pair(trace.calls[id].correlation, trace.calls[id].is_driver());
    });
  }

  Launches launches;
  launches.reserve(trace.ops.size());
  IdVector<ProcessId, size_t> cursors(calls.size());
  for (const GpuOp& op : trace.ops) {
    const std::vector<CallId>& sorted = calls[trace.process_id(op)];
    size_t& at = cursors[trace.process_id(op)];
    at = partition_point_near(
        sorted, at, [&](CallId id) { return trace.calls[id].correlation < op.correlation; });
    const bool is_found =
        at < sorted.size() && trace.calls[sorted[at]].correlation == op.correlation;
    launches.push_back(is_found ? sorted[at] : kNone<CallId>);
  }
  return launches;
}

std::vector<OpId> ops_by_start(const Trace& trace) {
  return ids_by<OpId>(trace.ops.size(), [&](OpId id) { return trace.ops[id].time.start; });
}

std::vector<OpId> ops_of(const Trace& trace, OpKind kind) {
  return filtered(trace.ops.ids(), [&](OpId id) { return trace.ops[id].kind == kind; });
}

const Counter* Trace::find_metric(GpuId gpu, std::string_view name) const {
  return find_first(gpu_metrics,
                    [&](auto& one) { return one.gpu == gpu && strings[one.name] == name; });
}

Interval Trace::event_span(bool of_source) const {
  Interval span = Interval::nothing();
  // Samples count only in a trace that has nothing else.
  for (const Parts& counted : {kLaunches | kMark | kOsCalls | kLibraryCalls | kOpenAccEvents |
                                   kUcxCalls | kGraphics | kVideoCalls,
                               kCpuSamples | kThreadStates | kMetrics | kPythonSample}) {
    for (const EventTable& rows : tables) {
      if (counted.has(rows.kind())) span.include(of_source ? rows.source_span : rows.span());
    }
    if (!span.is_nothing()) return span;
  }
  return {};
}

bool Trace::holds_selection() const {
  return is_selection() ||
         std::any_of(recordings.begin(), recordings.end(),
                     [](const Recording& one) { return one.is_saved_selection(); });
}

}  // namespace gpuprof
