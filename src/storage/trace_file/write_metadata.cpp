// The part of TraceWriter that describes the run: processes, devices, settings and enums.

#include "base/text/text.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::storage {
namespace {

constexpr GlobalId kMachine = global_pid(0, 0);

template <class T>
std::optional<T> null_if(bool absent, T value) {
  return absent ? std::nullopt : std::optional(value);
}

template <class T>
std::optional<T> null_if_zero(T value) {
  return null_if(value == T{}, value);
}

}  // namespace

void TraceWriter::add_process(GlobalId id, std::string_view name, std::optional<int64_t> rank,
                              const ProcessDetails& details) {
  table("PROCESSES").append(id, pid_of(id), repair_utf8(name));
  const auto& [parent, life, cut_off, cupti_path, cupti_version] = details;
  table("GPUPROF_PROCESSES")
      .append(id, parent, null_if(!life, life.value_or(Interval{}).start.count()),
              null_if(!life, life.value_or(Interval{}).end.count()), cut_off, rank,
              null_if_zero(repair_utf8(cupti_path)), null_if_zero(cupti_version));
}

void TraceWriter::add_thread(GlobalId thread, StringId name, std::optional<int64_t> priority) {
  table("ThreadNames").append(name, priority, thread);
}

void TraceWriter::add(const Gpu& gpu) {
  const auto property = [&](std::string_view name) {
    const auto* found = find_value(gpu.properties, std::string(name));
    if (const auto* number = std::get_if<int64_t>(found)) return StoredValue(*number);
    return found != nullptr ? text_value(std::get<std::string>(*found)) : StoredValue();
  };
  const auto& [bus, l2_bytes, bandwidth, clock, device, shared, registers, warps, blocks] =
      kGpuProperties;
  const auto known = [](int64_t value) { return StoredValue(null_if_zero(value)); };
  const auto uuid = gpu.uuid.empty() ? StoredValue() : text_value(gpu.uuid);
  const auto ordinal = property(device).is_null() ? StoredValue(gpu.number) : property(device);
  const StoredValue minor(null_if(gpu.compute_major == 0, gpu.compute_minor));
  values_ = {StoredValue(kMachine),
             StoredValue(gpu.number),
             text_value(gpu.name),
             property(bus),
             property(l2_bytes),
             known(gpu.memory_bytes),
             property(bandwidth),
             property(clock),
             known(gpu.sm_count),
             uuid,
             ordinal,
             known(gpu.compute_major),
             minor,
             property(shared),
             property(registers),
             property(warps),
             property(blocks)};
  for (const Field& field : extra_["TARGET_INFO_GPU"]) values_.push_back(property(field.name));
  append_values(table("TARGET_INFO_GPU"));
}

void TraceWriter::add_metric_name(int64_t type, int64_t metric, std::string_view name) {
  table("TARGET_INFO_GPU_METRICS").append(type, type, "", metric, repair_utf8(name));
}

void TraceWriter::add_device(GlobalId process, uint32_t device, uint32_t gpu) {
  table("TARGET_INFO_CUDA_DEVICE").append(gpu, device, pid_of(process));
  table("GPUPROF_DEVICES").append(process, device, gpu);
}

void TraceWriter::add_stream_name(GlobalId process, uint32_t device, uint32_t context,
                                  uint32_t stream, std::string_view name) {
  table("TARGET_INFO_NVTX_CUDA_STREAM")
      .append(repair_utf8(name), hw_of(process), vm_of(process), pid_of(process), device, context,
              stream);
}

void TraceWriter::write_recording(const Recording& recording) {
  TableAppender& meta = table("GPUPROF_META");
  meta.append("format_version", std::to_string(kFormatVersion));
  if (!recording.command.empty()) meta.append("command", repair_utf8(recording.command));
  if (!recording.host.empty()) meta.append("host", repair_utf8(recording.host));
  if (recording.rank) meta.append("rank", std::to_string(*recording.rank));
  for (const auto& [name, value] : recording.settings)
    meta.append(repair_utf8(name), repair_utf8(value));
  for (const auto& [name, value] : recording.environment)
    table("GPUPROF_ENVIRONMENT").append(repair_utf8(name), repair_utf8(value));
  for (const Diagnostic& note : recording.diagnostics)
    table("GPUPROF_DIAGNOSTICS")
        .append(kSeverityNames.at(index_of(note.severity)), repair_utf8(note.code), note.count,
                note.pid, repair_utf8(note.message));
  for (const GpuLink& link : recording.topology) {
    const auto text = [](const std::string& value) { return null_if_zero(repair_utf8(value)); };
    table("GPUPROF_TOPOLOGY")
        .append(link.from, link.to, text(link.from_uuid), text(link.to_uuid), text(link.connection),
                text(link.p2p_read), text(link.p2p_write));
  }
  if (const auto origin = recording.wall_clock_origin)
    table("TARGET_INFO_SESSION_START_TIME")
        .append(*origin, format_time(*origin, gmtime_r), format_time(*origin, localtime_r));
  if (const Interval span = recording.span; !span.is_nothing())
    table("ANALYSIS_DETAILS")
        .append(kMachine, span.duration().count(), span.start.count(), span.end.count());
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
  for (const EnumTable& labels : enum_tables()) {
    for (int64_t id = 0; id < std::ssize(labels.values); ++id) {
      const std::string symbol = std::string(labels.prefix).append(labels.values[id][0]);
      table(labels.table)
          .append_row(
              id, std::array{StoredValue(), StoredValue(symbol), StoredValue(labels.label(id))});
    }
  }
}

}  // namespace gpuprof::storage
