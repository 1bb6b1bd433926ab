#include "storage/trace_file/file_reader.h"

namespace gpuprof::storage {
namespace {

/// `wanted`, and the columns that those are made from.
Columns with_sources(const Kind& kind, Columns wanted) {
  const auto behind = [&](Role role, auto... sources) {
    return (wanted & only(kind.find(role))) != 0 ? only(kind.find(sources)...) : 0;
  };
  if (kind.table == kRange.table) return NvtxColumns::sources(wanted);
  if (&kind == &kGpuSample) return wanted | only(kind.find("typeId"), kind.find("metricId"));
  if (&kind == &kSync && (wanted & only(kind.find(Role::kString))) != 0)
    wanted |= only(kind.find(Role::kStream), kind.find("eventId"));
  return wanted |
         behind(Role::kStream, Role::kProcess, Role::kDevice, Role::kContext, Role::kGreenContext) |
         behind(Role::kGpu, Role::kProcess, Role::kDevice, "memKind") |
         behind(Role::kProcess, "hwId", "vmId", "processId") |
         behind(Role::kString, kind.naming.column);
}

/// Analyses may count on every value being one that its type allows.
void tidy_values(Batch& batch) {
  for (size_t column = 0; column < batch.columns.size(); ++column) {
    const Field& field = batch.field(column);
    if (field.role == Role::kAmount) {
      for (int64_t& value : batch[column]) value = std::max<int64_t>(value, 0);
    } else if (!field.labels.table.empty()) {
      for (int64_t& value : batch[column]) value = field.labels.known(value);
    }
  }
}

void tidy_syncs(Batch& batch) {
  const std::span types = batch[kSync.find("syncType")];
  const std::span events = batch[kSync.find("eventId")];
  const std::span streams = batch[Role::kStream];
  for (size_t row = 0; row < std::min({types.size(), events.size(), streams.size()}); ++row)
    types[row] = sync_type(streams[row] != kNotApplicable, events[row] != kNotApplicable);
  std::ranges::replace(batch[kSync.find("eventSyncId")], kNotApplicable, 0);
}

/// True for the columns that reports tell events apart by.
bool is_name(const Kind& kind, size_t column) {
  if (kind.table == kRange.table) return column == nvtx::kTextId;
  return &kind == &kKernel || (!kind.track.category.empty() && column == kind.find(Role::kString));
}

Trace& with_recording(const SqliteFile& file, Trace& trace) {
  trace.recordings.add(read_recording(file));
  trace.has_range_table = file.has_table(kRange.table);
  trace.parts = {};
  return trace;
}

}  // namespace

bool has_trace_schema(const SqliteFile& file) {
  return file.has_table("StringIds") || file.has_table(kRange.table);
}

FileReader::FileReader(const SqliteFile& file, Trace& trace)
    : Reader(trace),
      file_(file),
      trace_(with_recording(file, trace)),
      strings_(file, "StringIds", "id", trace.strings) {}

void FileReader::scan(const Kind& kind, Columns columns, Interval time, const BatchVisitor& visit) {
  if (trace_.parts.has(kind) && (columns & ~trace_.columns_of(kind)) == 0)
    return Reader::scan(kind, columns, time, visit);
  if (&kind != &kContextSwitch) return scan_file(kind, columns, time, visit);
  scan_switches(columns, [&](Batch& batch) {
    batch.keep_touching(time);
    visit(batch);
  });
}

void FileReader::scan_file(const Kind& kind, Columns columns, Interval time,
                           const BatchVisitor& visit) {
  const bool is_nvtx = kind.table == kRange.table;
  has_read_ranges_ |= is_nvtx && (columns & only(nvtx::kThread)) != 0;
  scanner_.scan(kind, with_sources(kind, columns | DamageSigns::columns(kind)), time,
                [&](FileBatch& batch) {
                  batch.wanted = columns;
                  if (is_nvtx) nvtx_.resolve_names(batch);
                  if (&kind == &kGpuSample) resolve_metrics(batch);
                  if (&kind == &kSync && columns != kStoredColumns) tidy_syncs(batch);
                  identities_.renumber(batch);
                  // A payload may say what events at other times need, such as the size of a
                  // communicator.
                  resolve_strings(batch, Role::kPayload);
                  Interval span = kAllTime;
                  if (kind.has(Role::kStart) && kind.shape != Shape::kDefinition) {
                    span = {Nanos(std::ranges::min(batch[Role::kStart])),
                            Nanos(std::ranges::max(batch[Role::kEnd]))};
                    trace_.table(kind).source_span.include(span);
                    if (!time.contains(span)) batch.keep_touching(time);
                  }
                  resolve_strings(batch, Role::kString);
                  if (is_nvtx) nvtx_.resolve_texts(batch);
                  resolve_names(batch);
                  if (kind.table == kCudaCall.table && !batch[Role::kCallchain].empty() &&
                      counts_callchains_from_zero()) {
                    for (int64_t& id : batch[Role::kCallchain])
                      id = CallchainId{id} == kNoCallchain ? id : saturating_sum(id, 1);
                  }
                  if (columns != kStoredColumns) tidy_values(batch);
                  if (time == kAllTime) signs_.see(batch);
                  if (batch.size > 0) visit(batch);
                  return span;
                });
  if (time == kAllTime) signs_.end_scan(kind, trace_.strings);
  for (auto& [place, count] : unresolved_)
    count.most = std::max(count.most, std::exchange(count.in_this_scan, 0));
}

[[gnu::flatten]] void FileReader::resolve_strings(FileBatch& batch, Role role) {
  for (size_t column = 0; column < batch.columns.size(); ++column) {
    const Field& field = batch.field(column);
    if (field.role != role || field.name.empty()) continue;
    if (field.storage == Storage::kText) {
      for (int64_t& value : batch[column])
        value = value < 0 ? 0 : index_of(trace_.strings.intern(batch.text(value)));
    } else if (is_name(*batch.kind, column)) {
      const bool may_be_null = field.is_nullable || batch.kind->shape == Shape::kDefinition;
      // Each missing string gets a name of its own, so that different events stay apart.
      for (int64_t& value : batch[column]) {
        const StringId* found = strings_.find(value);
        value = found != nullptr             ? index_of(*found)
                : value == -1 && may_be_null ? 0
                                             : index_of(stand_in(*batch.kind, column, value));
      }
    } else {
      for (int64_t& value : batch[column]) value = value == -1 ? 0 : index_of(strings_[value]);
    }
  }
}

[[gnu::noinline]] StringId FileReader::stand_in(const Kind& kind, size_t column, int64_t id) {
  ++unresolved_[{&kind, column}].in_this_scan;
  return trace_.strings.intern(id == -1 ? "[no name]" : fmt::format("[missing string {}]", id));
}

[[gnu::flatten]] void FileReader::resolve_names(Batch& batch) {
  const Kind& kind = *batch.kind;
  const std::span names = batch[Role::kString];
  if (!kind.naming.constant.empty())
    std::ranges::fill(names, index_of(trace_.strings.intern(kind.naming.constant)));
  if (kind.naming.make == nullptr || names.empty()) return;
  const size_t source = kind.find(kind.naming.column);
  const bool is_text = kind.fields[source].is_string();
  if (is_text && batch.wanted == kStoredColumns) return;
  const std::span values = batch[source];
  DenseMap<int64_t, StringId>& known = names_[kind];
  for (size_t row = 0; row < names.size(); ++row) {
    const int64_t value = values[row];
    names[row] = index_of(known.get(value, [&] {
      return trace_.strings.intern(
          kind.naming.make(value, is_text ? trace_.strings[id_at<StringId>(value)] : ""));
    }));
  }
}

void FileReader::resolve_metrics(Batch& batch) {
  if (metric_names_.size() == 0) {
    TableScan scan(file_, "TARGET_INFO_GPU_METRICS");
    const auto [type, id, name] = scan.columns("typeId", "metricId", "metricName");
    while (scan.next())
      metric_names_[{type.integer(), id.integer()}] = trace_.strings.intern(name.text());
  }
  const std::span types = batch[kGpuSample.find("typeId")];
  const std::span metrics = batch[kGpuSample.find("metricId")];
  const std::span names = batch[Role::kString];
  const std::span gpus = batch[Role::kGpu];
  for (size_t row = 0; row < names.size(); ++row) {
    StringId& name = metric_names_[{types[row], metrics[row]}];
    if (name == StringId{}) name = trace_.strings.intern(fmt::format("Metric {}", metrics[row]));
    names[row] = index_of(name);
  }
  for (size_t row = 0; row < gpus.size(); ++row)
    gpus[row] = index_of(identities_.gpu(types[row] & CounterSample::kGpuMask));
}

/// Some nsys exports number the stacks from 1 but refer to them from 0, which would give each call
/// the stack of the call before. There, a row that exists only to carry a stack refers to none.
bool FileReader::counts_callchains_from_zero() {
  const auto uses_zero = [this](const Kind& kind) {
    bool is_found = false;
    BatchScanner(file_).scan(kind, only(kind.find(Role::kCallchain)), kAllTime, [&](Batch& batch) {
      is_found |= std::ranges::count(batch[Role::kCallchain], 0) > 0;
      return kAllTime;
    });
    return is_found;
  };
  if (!counts_callchains_from_zero_)
    counts_callchains_from_zero_ = !file_.has_table("GPUPROF_META") &&
                                   file_.has_table(kCudaFrame.table) && !uses_zero(kCudaFrame) &&
                                   uses_zero(kBacktraceRow);
  return *counts_callchains_from_zero_;
}

/// Gives them by thread and in order of time, each with the time of the next as its end.
void FileReader::scan_switches(Columns columns, const BatchVisitor& visit) {
  constexpr size_t kState = kContextSwitch.find("threadState");
  const bool is_ours = file_.has_table("GPUPROF_META");
  EventTable table(kContextSwitch);
  scan_file(kContextSwitch, kStoredColumns, kAllTime, [&](Batch& batch) {
    // In nsys's files, NULL means only that the reason is not known.
    auto& [states, lacks_state] = batch.columns[kState];
    for (size_t row = 0; row < batch.size && !is_ours; ++row) {
      if (std::exchange(lacks_state[row], 0) != 0) states[row] = index_of(SchedulerState::kUnknown);
    }
    table.append(batch);
  });
  const Events<ContextSwitch, kContextSwitch> switches(table);
  DenseMap<ThreadId, std::vector<uint32_t>> threads;
  for (uint32_t row = 0; row < table.size(); ++row) threads[switches[row].thread].push_back(row);
  const Nanos last = std::max(trace_.recordings.front().span.end, table.span().end);
  for (size_t thread = 0; thread < threads.size(); ++thread) {
    std::vector<uint32_t>& rows = threads.value(thread);
    const auto time_of = [&](uint32_t row) { return switches[row].time.start; };
    sort_by(rows, time_of);
    size_t next = 0;
    table.scan(columns, rows, [&](Batch& batch) {
      for (int64_t& end : batch[Role::kEnd]) {
        const ContextSwitch change = switches[rows[next++]];
        // A thread that left for no known reason and never came back may have exited.
        const bool may_have_exited =
            next == rows.size() && change.gets_cpu == 0 && change.state == SchedulerState::kUnknown;
        if (change.is_traced() && !may_have_exited)
          end = (next < rows.size() ? time_of(rows[next]) : last).count();
      }
      visit(batch);
    });
  }
}

void FileReader::finish() {
  if (std::exchange(is_finished_, true)) return;
  identities_.read_names(strings_,
                         has_read_ranges_ ? nvtx_.thread_names() : std::map<GlobalId, StringId>());
  note_damage();
}

void FileReader::note_damage() {
  Recording& recording = trace_.recordings.front();
  uint64_t bad_rows = 0;
  for (const Kind* kind : kKinds) {
    const ScanCounts& counts = scanner_.counts(*kind);
    bad_rows += counts.bad_rows;
    // Kinds that share a table meet the same cells.
    if (kind->table == kRange.table ? kind == &kRange : kind != &kBacktraceRow)
      note_fault(recording, "wrong-type", counts.wrong_cells, counts.rows,
                 fmt::format("text in place of a number in {} of table {}, taken as missing",
                             counted(counts.wrong_cells, "cell"), kind->table));
    uint64_t unnamed = 0;
    for (const auto& [place, count] : unresolved_)
      unnamed = std::max(unnamed, place.first == kind ? count.most : 0);
    note_fault(recording, "unresolved-names", unnamed, counts.rows,
               fmt::format("StringIds lacks the name of {} of table {}", counted(unnamed, "row"),
                           kind->table));
  }
  note_impossible_times(recording, bad_rows);
}

}  // namespace gpuprof::storage
