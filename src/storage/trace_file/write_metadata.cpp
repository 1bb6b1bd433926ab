// The part of TraceWriter that describes the run: processes, devices, settings and enums.

#include "base/text.h"
#include "storage/trace_file/nullable.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::storage {
namespace {

constexpr GlobalId kMachine = global_pid(0, 0);

}  // namespace

std::string_view severity_name(Severity severity) {
  constexpr std::array<std::string_view, 3> kNames = {"info", "warning", "loss"};
  return kNames.at(static_cast<size_t>(severity));
}

void TraceWriter::add(const ProcessRow& row) {
  table("PROCESSES").append(row.id, pid_of(row.id), repair_utf8(row.name));
  const Interval life = row.life.value_or(Interval{});
  table("GPUPROF_PROCESSES")
      .append(row.id, row.parent_pid, null_if(!row.life, life.start.count()),
              null_if(!row.life, life.end.count()), row.cut_off, row.rank,
              null_if_zero(repair_utf8(row.cupti_path)), null_if_zero(row.cupti_version));
}

void TraceWriter::add(const ThreadRow& row) {
  table("ThreadNames").append(row.name, row.priority, row.thread);
}

void TraceWriter::add(const GpuInfoRow& row) {
  const Gpu& gpu = row.gpu;
  table("TARGET_INFO_GPU")
      .append(kMachine, gpu.number, repair_utf8(gpu.name), kNullValue, null_if_zero(row.l2_bytes),
              null_if_zero(gpu.memory_bytes), null_if_zero(row.bytes_per_second),
              null_if_zero(row.clock_hertz), null_if_zero(gpu.sm_count),
              null_if_zero(repair_utf8(gpu.uuid)), gpu.number, null_if_zero(gpu.compute_major),
              null_if(gpu.compute_major == 0, gpu.compute_minor));
}

void TraceWriter::add(const DeviceRow& row) {
  table("TARGET_INFO_CUDA_DEVICE").append(row.gpu, row.device, pid_of(row.process));
  table("GPUPROF_DEVICES").append(row.process, row.device, row.gpu);
}

void TraceWriter::add(const ContextRow& row) {
  table("TARGET_INFO_CUDA_CONTEXT_INFO")
      .append(row.null_stream, hw_of(row.process), vm_of(row.process), pid_of(row.process),
              row.device, row.context);
}

void TraceWriter::add(const StreamRow& row) {
  table("TARGET_INFO_CUDA_STREAM")
      .append(row.stream, hw_of(row.process), vm_of(row.process), pid_of(row.process), row.context,
              row.priority, row.flag);
}

void TraceWriter::add(const StreamNameRow& row) {
  table("TARGET_INFO_NVTX_CUDA_STREAM")
      .append(repair_utf8(row.name), hw_of(row.process), vm_of(row.process), pid_of(row.process),
              row.device, row.context, row.stream);
}

void TraceWriter::write_recording(const Recording& recording) {
  TableAppender& meta = table("GPUPROF_META");
  meta.append("format_version", std::to_string(kFormatVersion));
  if (!recording.command.empty()) meta.append("command", repair_utf8(recording.command));
  if (!recording.host.empty()) meta.append("host", repair_utf8(recording.host));
  if (recording.rank) meta.append("rank", std::to_string(*recording.rank));
  for (const auto& [name, value] : recording.settings)
    meta.append(repair_utf8(name), repair_utf8(value));
  for (const auto& [name, value] : recording.environment) {
    table("GPUPROF_ENVIRONMENT").append(repair_utf8(name), repair_utf8(value));
  }
  for (const Diagnostic& note : recording.diagnostics) {
    table("GPUPROF_DIAGNOSTICS")
        .append(severity_name(note.severity), repair_utf8(note.code), note.count, note.pid,
                repair_utf8(note.message));
  }
  for (const GpuLink& link : recording.topology) {
    const auto text = [](const std::string& value) { return null_if_zero(repair_utf8(value)); };
    table("GPUPROF_TOPOLOGY")
        .append(link.from, link.to, text(link.from_uuid), text(link.to_uuid), text(link.connection),
                text(link.p2p_read), text(link.p2p_write));
  }
  if (const auto origin = recording.wall_clock_origin) {
    table("TARGET_INFO_SESSION_START_TIME")
        .append(*origin, iso_time(*origin, gmtime_r), iso_time(*origin, localtime_r));
  }
  if (const Interval span = recording.span; !span.is_nothing()) {
    table("ANALYSIS_DETAILS")
        .append(kMachine, span.duration().count(), span.start.count(), span.end.count());
  }
  // nsys picks its queries by the schema version.
  TableAppender& product = table("META_DATA_EXPORT");
  product.append("EXPORT_PRODUCT_NAME", "gpuprof");
  product.append("EXPORT_PRODUCT_VERSION", GPUPROF_VERSION);
  product.append("EXPORT_SCHEMA_VERSION", "3.24.8");
  product.append("EXPORT_SCHEMA_VERSION_MAJOR", "3");
  product.append("EXPORT_SCHEMA_VERSION_MINOR", "24");
  product.append("EXPORT_SCHEMA_VERSION_MICRO", "8");
}

void TraceWriter::write_enums() {
  const auto write = [this](std::string_view name, std::string_view prefix,
                            std::string_view constants, auto label_of) {
    int id = 0;
    for (const std::string& constant : split(constants, ' ')) {
      table(name).append_with_id(id, kNullValue, std::string(prefix) + constant, label_of(id));
      ++id;
    }
  };
  write("ENUM_CUDA_MEMCPY_OPER", "CUDA_MEMCPY_KIND_",
        "UNKNOWN HTOD DTOH HTOA ATOH ATOA ATOD DTOA DTOD HTOH PTOP UVM_HTOD UVM_DTOH UVM_DTOD",
        [](int id) { return label(to_copy_kind(id)); });
  write("ENUM_CUDA_MEM_KIND", "CUDA_MEMOPR_MEMORY_KIND_",
        "PAGEABLE PINNED DEVICE ARRAY MANAGED DEVICE_STATIC MANAGED_STATIC UNKNOWN",
        [](int id) { return label(to_memory_kind(id)); });
  constexpr std::string_view kStates =
      "Unknown Running Interruptible Uninterruptible Stopped Terminated Unscheduled Waiting "
      "OSRuntime";
  write("ENUM_SAMPLING_THREAD_STATE", "", kStates,
        [&](int id) { return split(kStates, ' ').at(id); });
  write("ENUM_CUPTI_SYNC_TYPE", "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
        "UNKNOWN EVENT_SYNCHRONIZE STREAM_WAIT_EVENT STREAM_SYNCHRONIZE CONTEXT_SYNCHRONIZE",
        [](int id) {
          constexpr std::array<std::string_view, 5> kLabels = {
              "Unknown", "Event sync", "Stream wait sync", "Stream sync", "Context sync"};
          return kLabels.at(id);
        });
}

}  // namespace gpuprof::storage
