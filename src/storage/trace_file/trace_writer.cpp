#include "storage/trace_file/trace_writer.h"

#include "base/text.h"
#include "storage/sqlite/database.h"
#include "storage/trace_file/library_tables.h"
#include "storage/trace_file/nullable.h"

namespace gpuprof::storage {
namespace {

/// An empty trace, as SQLite itself lays it out.
struct BlankTrace {
  std::string image;
  std::vector<std::pair<std::string, uint32_t>> root_pages;
};

const BlankTrace& blank_trace() {
  static const BlankTrace kBlank = [] {
    const Database database = Database::in_memory();
    std::string sql = fmt::format("PRAGMA page_size = {}; PRAGMA auto_vacuum = NONE; BEGIN; {}",
                                  kPageSize, table_definitions());
    for (const ViewDefinition& view : view_definitions())
      sql += fmt::format("CREATE VIEW {} AS {};", view.name, view.select);
    database.execute(sql + "COMMIT");
    BlankTrace blank{database.image(), {}};
    Statement tables =
        database.prepare("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'");
    while (tables.step()) blank.root_pages.emplace_back(tables.text(0), tables.integer(1));
    return blank;
  }();
  return kBlank;
}

std::vector<TableAppender> make_appenders(PageWriter& pages) {
  std::vector<TableAppender> tables;
  tables.reserve(blank_trace().root_pages.size());
  for (const auto& [name, root] : blank_trace().root_pages) tables.emplace_back(pages, root);
  return tables;
}

template <class T, class Stored = T>
std::optional<Stored> payload_as(const Payload& payload) {
  const T* value = std::get_if<T>(&payload);
  return value != nullptr ? std::optional<Stored>(*value) : std::nullopt;
}

template <class... Values>
void append_gpu_row(TableAppender& table, const GpuRow& gpu, const Values&... values) {
  table.append(gpu.time.start.count(), gpu.time.end.count(), gpu.device, gpu.context,
               null_if_zero(gpu.green_context), gpu.stream, null_if_zero(gpu.correlation),
               gpu.process, values...);
}

}  // namespace

TraceWriter::TraceWriter(const File& file)
    : pages_(file, blank_trace().image),
      tables_(make_appenders(pages_)),
      nvtx_(table("NVTX_EVENTS")),
      partial_ranges_(table("GPUPROF_PARTIAL_RANGES")),
      calls_(table("CUPTI_ACTIVITY_KIND_RUNTIME")),
      os_calls_(table("OSRT_API")),
      kernels_(table("CUPTI_ACTIVITY_KIND_KERNEL")),
      copies_(table("CUPTI_ACTIVITY_KIND_MEMCPY")),
      memsets_(table("CUPTI_ACTIVITY_KIND_MEMSET")),
      graphs_(table("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")),
      syncs_(table("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION")),
      counters_(table("GPUPROF_COUNTERS")) {
  for (const LibraryTable& each : written_library_tables())
    library_tables_.push_back(&table(each.name));
}

TableAppender& TraceWriter::table(std::string_view name) {
  size_t index = 0;
  while (blank_trace().root_pages.at(index).first != name) ++index;
  return tables_[index];
}

void TraceWriter::add(const NvtxRow& row) {
  if (!is_valid_utf8(row.text)) {
    const std::string text = repair_utf8(row.text);
    NvtxRow repaired = row;
    repaired.text = text;
    return add(repaired);
  }
  const bool is_range = row.type == NvtxEventType::kPushPop || row.type == NvtxEventType::kStartEnd;
  const auto append = [&](const auto&... payload) __attribute__((always_inline)) {
    nvtx_.append(row.time.start.count(), null_if(!is_range, row.time.end.count()), row.type,
                 null_if_zero(row.range_id), null_if_zero(row.category), row.color,
                 null_if(row.text_id.has_value(), row.text), row.thread, row.end_thread,
                 row.text_id, row.domain, payload...);
  };
  if (row.payload.index() == 0 && row.json.empty()) {
    append();
  } else {
    append(payload_as<uint64_t>(row.payload), payload_as<int64_t>(row.payload),
           payload_as<double>(row.payload), payload_as<uint32_t>(row.payload),
           payload_as<int32_t>(row.payload), payload_as<float, double>(row.payload), kNullValue,
           null_if_zero(row.json));
  }
  if (row.is_json_partial) ++partial_payloads_;
  if (row.flags != 0) {
    partial_ranges_.append_with_id(nvtx_.last_row_id(), kNullValue, (row.flags & kLeftOpen) != 0,
                                   (row.flags & kClippedAtStart) != 0,
                                   (row.flags & kClippedAtEnd) != 0);
  }
}

void TraceWriter::add_plain_range(Interval time, GlobalId thread, uint32_t domain,
                                  std::string_view text) {
  if (!is_valid_utf8(text))
    return add(NvtxRow{.time = time, .thread = thread, .text = text, .domain = domain});
  nvtx_.append(time.start.count(), time.end.count(), NvtxEventType::kPushPop, kNullValue,
               kNullValue, kNullValue, text, thread, kNullValue, kNullValue, domain);
}

void TraceWriter::add(const CallRow& row) {
  const int64_t start = row.time.start.count();
  const int64_t end = row.time.end.count();
  if (row.call_class == CallClass::kOsRuntime) {
    os_calls_.append(start, end, row.call_class, row.thread, row.name, row.result);
  } else if (row.callchain != CallchainId{}) {
    calls_.append(start, end, row.call_class, row.thread, null_if_zero(row.correlation), row.name,
                  row.result, row.callchain);
  } else {
    calls_.append(start, end, row.call_class, row.thread, null_if_zero(row.correlation), row.name,
                  row.result);
  }
}

void TraceWriter::add(const LibraryCallRow& row) {
  const auto append = [&](const auto&... values) {
    library_tables_.at(static_cast<size_t>(row.kind))
        ->append(row.time.start.count(), row.time.end.count(), values...);
  };
  // The numbers are ENUM_OPENMP_EVENT_KIND's.
  const auto append_openmp = [&](std::optional<int> event_kind, const auto&... values) {
    append(CallClass::kOpenMp, row.thread, kNullValue, row.name, event_kind, values...);
  };
  const auto known = [](int64_t value) { return null_if(value < 0, value); };
  const LibraryCallDetails& details = row.details;
  const auto group = null_if_zero(details.group);
  const auto request = null_if_zero(details.request);
  switch (row.kind) {
    case LibraryCallKind::kCublas: return append(CallClass::kCublas, row.thread, row.name);
    case LibraryCallKind::kCudnn: return append(CallClass::kCudnn, row.thread, row.name);
    case LibraryCallKind::kMpiPointToPoint:
      append(row.thread, row.name, group, kNullValue, known(details.tag), known(details.peer),
             known(details.bytes), request);
      if (details.received_bytes < 0) return;
      return append(row.thread, row.name, group, kNullValue, known(details.received_tag),
                    known(details.source), details.received_bytes, request);
    case LibraryCallKind::kMpiCollective:
      return append(row.thread, row.name, group, kNullValue, known(details.peer),
                    known(details.bytes), known(details.received_bytes), request);
    case LibraryCallKind::kMpiStartOrWait: return append(row.thread, row.name, request);
    case LibraryCallKind::kMpiOther: return append(row.thread, row.name);
    case LibraryCallKind::kOpenMpParallel: return append_openmp(28, group);
    case LibraryCallKind::kOpenMpTask: return append_openmp(31, group);
    case LibraryCallKind::kOpenMpSyncWait: return append_openmp(29, group);
    case LibraryCallKind::kOpenMpMutexWait: return append_openmp(34);
    case LibraryCallKind::kOpenMpOther: return append_openmp(std::nullopt, group);
  }
}

void TraceWriter::add(const MpiRankRow& row) { table("MPI_RANKS").append(row.thread, row.rank); }

void TraceWriter::add(const KernelRow& row) {
  const Kernel& kernel = row.kernel;
  const KernelRow::Launch launch = row.launch.value_or(KernelRow::Launch{});
  const auto if_known = [&row](uint32_t value) { return null_if(!row.launch, value); };
  append_gpu_row(
      kernels_, row.gpu, row.name, kernel.short_name, kernel.mangled_name, if_known(launch.type),
      if_known(launch.cache_config), kernel.registers, kernel.grid[0], kernel.grid[1],
      kernel.grid[2], kernel.block[0], kernel.block[1], kernel.block[2], kernel.static_shared_bytes,
      kernel.dynamic_shared_bytes, launch.local_bytes_per_thread, launch.local_bytes,
      launch.grid_id, if_known(launch.shared_bytes_executed), null_if_zero(kernel.graph_node),
      if_known(launch.shared_limit_config), null_if_zero(kernel.graph), if_known(launch.cluster[0]),
      if_known(launch.cluster[1]), if_known(launch.cluster[2]));
}

void TraceWriter::add(const CopyRow& row) {
  const Transfer& copy = row.transfer;
  append_gpu_row(
      copies_, row.gpu, copy.bytes, copy.kind, kNullValue, copy.source, copy.destination,
      null_if(copy.source_device < 0, copy.source_device), null_if_zero(row.source_context),
      null_if(copy.destination_device < 0, copy.destination_device),
      null_if_zero(row.destination_context), null_if_zero(copy.cause), null_if_zero(row.graph_node),
      null_if_zero(copy.address), null_if_zero(row.copy_count));
}

void TraceWriter::add(const MemsetRow& row) {
  append_gpu_row(memsets_, row.gpu, row.value, row.transfer.bytes, null_if_zero(row.graph_node),
                 row.transfer.destination);
}

// CUPTI gives the executable graph's id alone.
void TraceWriter::add(const GraphRow& row) {
  append_gpu_row(graphs_, row.gpu, row.graph, row.graph);
}

void TraceWriter::add(const SyncRow& row) {
  append_gpu_row(syncs_, row.gpu, kNullValue, row.type, row.event, row.event_sync);
}

void TraceWriter::add(const CounterRow& row) {
  counters_.append(row.time.count(), row.process, row.name, row.value);
}

void TraceWriter::add(const CpuSampleRow& row) {
  cpu_samples_.append(kNullValue, row.time.count(), row.cpu, StoredThreadState::kRunning,
                      row.thread, 1);
  int depth = 0;
  for (const auto& [frame, address] : row.frames) {
    sample_frames_.append(cpu_samples_.last_row_id(), frame.function, frame.module,
                          (frame.flags & kInKernel) != 0, false, (frame.flags & kUnresolved) != 0,
                          (frame.flags & kArtificial) != 0, null_if_zero(address), kNullValue,
                          depth++);
  }
}

void TraceWriter::add(const SwitchRow& row) {
  using enum StoredThreadState;
  constexpr std::array<std::optional<StoredThreadState>, 6> kStates = {
      kRunning, kUnscheduled, kWaiting, kUnknown, kTerminated, std::nullopt};
  switches_.append(row.time.count(), row.cpu, row.to == SwitchRow::To::kRunning, row.thread,
                   kStates.at(static_cast<size_t>(row.to)));
}

// The number of its first row is an id that needs no counter in the checkpoint.
CallchainId TraceWriter::add_callchain(std::span<const FrameRow> frames) {
  const CallchainId id{frames.empty() ? 0 : call_frames_.last_row_id() + 1};
  int depth = 0;
  for (const auto& [frame, address] : frames) {
    call_frames_.append(id, frame.function, frame.module, (frame.flags & kUnresolved) != 0,
                        null_if_zero(address), depth++);
  }
  return id;
}

void TraceWriter::add(const MemoryRow& row) {
  const GpuRow& gpu = row.gpu;
  memory_.append(gpu.time.start.count(), gpu.process, gpu.device, gpu.context, row.address,
                 row.instruction, row.bytes, row.kind, row.is_free,
                 null_if_zero(repair_utf8(row.name)), null_if_zero(gpu.correlation),
                 null_if_zero(gpu.stream));
}

void TraceWriter::add(const PageFaultRow& row) {
  if (row.device) {
    gpu_faults_.append(row.time.start.count(), row.time.end.count(), row.process, *row.device,
                       row.address, row.count, row.access);
  } else {
    cpu_faults_.append(row.time.start.count(), row.process, row.address,
                       null_if_zero(row.instruction), StringId{}, StringId{}, true);
  }
}

void TraceWriter::add(const MetricNameRow& row) {
  table("TARGET_INFO_GPU_METRICS")
      .append(metrics_type(row.gpu), metrics_type(row.gpu), "", row.metric, repair_utf8(row.name));
}

// SQLite itself stores a whole number in an INTEGER column as one.
void TraceWriter::add(const MetricRow& row) {
  const auto append = [&](auto value) {
    metrics_.append(row.time.count(), row.time.count(), metrics_type(row.gpu), row.metric, value);
  };
  if (!std::isfinite(row.value)) return;
  row.value == std::trunc(row.value) && std::abs(row.value) < 0x1p62
      ? append(static_cast<int64_t>(row.value))
      : append(row.value);
}

void TraceWriter::finish(const StringPool& strings, const Recording& recording,
                         const std::vector<bool>* kept) {
  TableAppender& string_table = table("StringIds");
  for (const StringId id : strings.ids()) {
    if (kept == nullptr || (*kept)[index_of(id)])
      string_table.append_with_id(index_of(id), kNullValue, repair_utf8(strings[id]));
  }
  write_recording(recording);
  write_enums();
  for (TableAppender& appender : tables_) appender.finish();
  pages_.finish();
}

void TraceWriter::save(ByteWriter& out) {
  out.put(partial_payloads_);
  pages_.save(out);
  for (const TableAppender& appender : tables_) appender.save(out);
}

void TraceWriter::restore(ByteReader& in) {
  partial_payloads_ = in.get<uint64_t>();
  pages_.restore(in);
  for (TableAppender& appender : tables_) appender.restore(in);
}

}  // namespace gpuprof::storage
