#include "storage/trace_file/library_tables.h"

#include "base/text.h"

namespace gpuprof::storage {
namespace {

constexpr auto kWrittenLibraryTables = std::to_array<LibraryTable>({
    {"CUBLAS_EVENTS", LibraryCallKind::kCublas},
    {"CUDNN_EVENTS", LibraryCallKind::kCudnn},
    {"MPI_P2P_EVENTS", LibraryCallKind::kMpiPointToPoint},
    {"MPI_COLLECTIVES_EVENTS", LibraryCallKind::kMpiCollective},
    {"MPI_START_WAIT_EVENTS", LibraryCallKind::kMpiStartOrWait},
    {"MPI_OTHER_EVENTS", LibraryCallKind::kMpiOther},
    {"OPENMP_EVENT_KIND_PARALLEL", LibraryCallKind::kOpenMpParallel},
    {"OPENMP_EVENT_KIND_TASK", LibraryCallKind::kOpenMpTask},
    {"OPENMP_EVENT_KIND_SYNC_REGION_WAIT", LibraryCallKind::kOpenMpSyncWait},
    {"OPENMP_EVENT_KIND_MUTEX_WAIT", LibraryCallKind::kOpenMpMutexWait},
    {"GPUPROF_OPENMP_EVENTS", LibraryCallKind::kOpenMpOther},
});

/// nsys has a table OPENMP_EVENT_KIND_* for each of these as well.
constexpr auto kOtherOpenMpEvents = std::to_array<std::string_view>(
    {"CANCEL", "CRITICAL_SECTION", "DISPATCH", "FLUSH", "LOCK_DESTROY", "LOCK_INIT", "MASTER",
     "MUTEX_RELEASED", "REDUCTION", "TASK_CREATE", "TASK_SCHEDULE", "THREAD", "WORKSHARE"});

/// Gives the number of rows with impossible times.
uint64_t read_library_table(const SqliteFile& file, LibraryTable table, const StringTable& strings,
                            StoredIdentities& identities, Trace& trace) {
  std::vector<LibraryCall>& calls = trace.library_calls;
  TableScan scan(file, table.name);
  const Field start = scan.required("start");
  const Field end = scan["end"];
  const Field event_class = scan["eventClass"];
  const Field thread = scan["globalTid"];
  const Field name = scan[is_mpi(table.kind) ? "textId" : "nameId"];
  const Field bytes = scan["size"];
  const Field received_bytes = scan["recvSize"];
  const Field group = scan[is_mpi(table.kind) ? "commHandle" : "parallelId"];
  const Field request = scan["requestHandle"];
  const Field peer =
      scan[table.kind == LibraryCallKind::kMpiCollective ? "rootRank" : "remoteRank"];
  const Field tag = scan["tag"];
  // MPI_Sendrecv has a row for each half, and nsys repeats MPI_Waitall for each request.
  DenseMap<std::array<int64_t, 4>, size_t> first_rows;
  uint64_t bad_rows = 0;
  while (scan.next()) {
    if (marks_tracing_edge(static_cast<CallClass>(event_class.integer()))) continue;
    const Interval time{Nanos(start.integer()), Nanos(end.integer(INT64_MIN))};
    if (!is_plausible(time)) {
      ++bad_rows;
      continue;
    }
    const LibraryCall call{
        time,
        identities.thread_of(GlobalId{thread.integer(static_cast<int64_t>(kUnknownProcess))}),
        strings[name.integer(-1)],
        table.kind,
        {bytes.integer(-1), received_bytes.integer(-1), static_cast<uint64_t>(group.integer()),
         static_cast<uint64_t>(request.integer()), static_cast<int32_t>(peer.integer(-1)),
         static_cast<int32_t>(tag.integer(-1))}};
    size_t place = calls.size();
    if (table.kind == LibraryCallKind::kMpiStartOrWait ||
        (table.kind == LibraryCallKind::kMpiPointToPoint &&
         contains(trace.strings[call.name], "endrecv"))) {
      place = first_rows.get({start.integer(), end.integer(), thread.integer(), name.integer()},
                             [place] { return place; });
    }
    if (place == calls.size()) {
      calls.push_back(call);
    } else {
      LibraryCallDetails& whole = calls[place].details;
      whole.received_bytes = call.details.bytes;
      whole.source = call.details.peer;
      whole.received_tag = call.details.tag;
    }
  }
  return bad_rows;
}

}  // namespace

std::span<const LibraryTable> written_library_tables() { return kWrittenLibraryTables; }

void read_library_calls(const SqliteFile& file, const StringTable& strings,
                        StoredIdentities& identities, Trace& trace) {
  uint64_t bad_rows = 0;
  const auto read = [&](LibraryTable table) {
    bad_rows += read_library_table(file, table, strings, identities, trace);
  };
  for (const LibraryTable& table : kWrittenLibraryTables) read(table);
  read({"OPENMP_EVENT_KIND_SYNC_REGION", LibraryCallKind::kOpenMpSyncWait});
  for (const std::string_view event : kOtherOpenMpEvents)
    read({"OPENMP_EVENT_KIND_" + std::string(event), LibraryCallKind::kOpenMpOther});
  note_impossible_times(trace.recordings.front(), bad_rows);
}

}  // namespace gpuprof::storage
