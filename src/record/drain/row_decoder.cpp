#include "record/drain/row_decoder.h"

#include <nvtx3/nvToolsExt.h>

#include <bit>

#include "record/drain/payload_json.h"

namespace gpuprof::record {
namespace {

using spool::RecordType;
using spool::take;

struct NvtxParts {
  spool::NvtxRecord head;
  std::string_view attributes;
  std::string_view payloads;
  std::string_view text;
};

[[gnu::always_inline]] inline bool split_nvtx(std::string_view record, NvtxParts& parts) {
  if (record.size() < sizeof parts.head) return false;
  std::memcpy(&parts.head, record.data(), sizeof parts.head);
  record.remove_prefix(sizeof parts.head);
  const auto cut = [&record](std::string_view& part, size_t size) {
    part = record.substr(0, size);
    record.remove_prefix(part.size());
    return part.size() == size;
  };
  if ((parts.head.flags & spool::NvtxRecord::kHasAttributes) != 0 &&
      !cut(parts.attributes, sizeof(spool::NvtxAttributes)))
    return false;
  if ((parts.head.flags & spool::NvtxRecord::kHasPayloads) != 0 &&
      !cut(parts.payloads, take<uint32_t>(record).value_or(0)))
    return false;
  parts.text = record;
  return true;
}

storage::Payload scalar_payload(const spool::NvtxAttributes& attributes) {
  const uint64_t bits = attributes.payload;
  const auto low_bits = static_cast<uint32_t>(bits);
  switch (attributes.payload_type) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64: return bits;
    case NVTX_PAYLOAD_TYPE_INT64: return static_cast<int64_t>(bits);
    case NVTX_PAYLOAD_TYPE_DOUBLE: return std::bit_cast<double>(bits);
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32: return low_bits;
    case NVTX_PAYLOAD_TYPE_INT32: return static_cast<int32_t>(low_bits);
    case NVTX_PAYLOAD_TYPE_FLOAT: return std::bit_cast<float>(low_bits);
    default: return {};
  }
}

[[gnu::noinline]] void write_with_payloads(storage::TraceWriter& writer, const Catalog& catalog,
                                           storage::NvtxRow row, std::string_view payloads,
                                           std::string_view closing) {
  DecodedPayloads decoded;
  decoded.add(catalog, row.domain, payloads);
  if (NvtxParts end; split_nvtx(closing, end)) decoded.add(catalog, row.domain, end.payloads);
  if (decoded.message) {
    row.text = *decoded.message;
    row.text_id = decoded.message_id;
  }
  row.is_json_partial = decoded.is_partial;
  const std::string json = decoded.members.empty() ? "" : "{" + decoded.members + "}";
  row.json = json;
  writer.add(row);
}

[[gnu::noinline]] bool write_nvtx(storage::TraceWriter& writer, const Catalog& catalog,
                                  storage::GlobalId process, const Event& event, Interval time,
                                  uint8_t flags) {
  NvtxParts parts;
  if (!split_nvtx(event.record, parts)) return false;
  storage::NvtxRow row;
  row.time = time;
  row.thread = storage::global_tid(process, event.head.tid);
  row.text = parts.text;
  row.domain = parts.head.domain;
  row.flags = flags;
  if (parts.head.header.type == RecordType::kMark) row.type = storage::NvtxEventType::kMark;
  if (parts.head.header.type == RecordType::kStart) {
    row.type = storage::NvtxEventType::kStartEnd;
    row.range_id = parts.head.key;
    if (event.head.end_tid != event.head.tid)
      row.end_thread = storage::global_tid(process, event.head.end_tid);
  }
  if (parts.head.string != 0) row.text_id = catalog.name(parts.head.string).text;
  if (const auto attributes = spool::peek<spool::NvtxAttributes>(parts.attributes)) {
    row.category = attributes->category;
    if (attributes->has_color != 0) row.color = attributes->color;
    row.payload = scalar_payload(*attributes);
  }
  if (parts.payloads.empty() && event.closing.empty()) {
    writer.add(row);
  } else {
    write_with_payloads(writer, catalog, row, parts.payloads, event.closing);
  }
  return true;
}

/// Makes rows of CUDA records.
struct CudaRows {
  const Catalog& catalog;
  const ProcessFacts& process;
  Interval time;
  storage::CallchainId callchain;

  storage::GpuRow common(const spool::GpuRecord& gpu) const {
    return {time, gpu.device, gpu.context, 0, gpu.stream, Correlation{gpu.correlation}, process.id};
  }

  storage::CallRow row(const spool::CallRecord& call) const {
    if (call.header.type == RecordType::kOsCall) {
      return {time, storage::CallClass::kOsRuntime,       storage::global_tid(process.id, call.tid),
              {},   catalog.os_call_name(call.name).text, static_cast<int32_t>(call.result)};
    }
    return {time,
            call.header.type == RecordType::kDriverCall ? storage::CallClass::kDriver
                                                        : storage::CallClass::kRuntime,
            storage::global_tid(process.id, call.tid),
            Correlation{call.correlation},
            catalog.name(call.name).text,
            static_cast<int32_t>(call.result),
            callchain};
  }

  storage::LibraryCallRow row(const spool::LibraryCallRecord& call) const {
    return {time, storage::global_tid(process.id, call.tid), catalog.name(call.name).text,
            std::min(call.kind, LibraryCallKind::kOpenMpOther), call.details};
  }

  storage::KernelRow row(const spool::KernelRecord& kernel) const {
    const Catalog::Name& name = catalog.name(kernel.name);
    // The trace keeps zero for an unknown launch type.
    return {
        common(kernel.gpu),
        name.text,
        {name.base, name.mangled, kernel.grid, kernel.block, kernel.registers,
         kernel.static_shared_bytes, kernel.dynamic_shared_bytes, kernel.graph, kernel.graph_node},
        storage::KernelRow::Launch{kernel.launch_type <= 2 ? kernel.launch_type + 1U : 0,
                                   kernel.cache_config, kernel.local_bytes_per_thread,
                                   kernel.local_bytes, kernel.grid_id, kernel.shared_bytes_executed,
                                   kernel.shared_limit_config, kernel.cluster}};
  }

  storage::CopyRow row(const spool::CopyRecord& copy) const {
    const auto if_peer = [&](uint32_t device) {
      return copy.is_peer != 0 ? static_cast<int32_t>(device) : -1;
    };
    return {
        common(copy.gpu),
        {static_cast<int64_t>(copy.bytes), if_peer(copy.source_device),
         if_peer(copy.destination_device), to_copy_kind(copy.kind),
         from_cupti_memory_kind(copy.source_kind), from_cupti_memory_kind(copy.destination_kind),
         static_cast<MigrationCause>(copy.cause), copy.address},
        copy.source_context,
        copy.destination_context,
        copy.graph_node,
        copy.copy_count};
  }

  storage::MemsetRow row(const spool::MemsetRecord& fill) const {
    return {common(fill.gpu),
            {.bytes = static_cast<int64_t>(fill.bytes),
             .destination = from_cupti_memory_kind(fill.memory_kind)},
            fill.value,
            fill.graph_node};
  }

  storage::GraphRow row(const spool::GraphRecord& graph) const {
    storage::GraphRow result{common(graph.gpu), static_cast<uint32_t>(graph.graph)};
    // A graph whose first node runs on the host has no device of its own.
    if (graph.gpu.device == INT32_MAX) result.gpu.device = device_of(graph.gpu.context);
    return result;
  }

  storage::SyncRow row(const spool::SyncRecord& sync) const {
    storage::SyncRow result{common(sync.gpu), sync.type, sync.event};
    result.gpu.device = device_of(sync.gpu.context);
    if (sync.event_sync != 0) result.event_sync = sync.event_sync;
    return result;
  }

  storage::MemoryRow row(const spool::MemoryRecord& memory, std::string_view name) const {
    return {common(memory.gpu),
            memory.address,
            static_cast<int64_t>(memory.bytes),
            from_cupti_memory_kind(memory.memory_kind),
            memory.is_free != 0,
            name,
            memory.instruction};
  }

  storage::PageFaultRow row(const spool::FaultRecord& fault) const {
    if (fault.gpu.header.type == RecordType::kCpuFault)
      return {time, process.id, std::nullopt, fault.address, 1, 0, fault.value};
    return {time,
            process.id,
            fault.gpu.device,
            fault.address,
            static_cast<int64_t>(fault.value),
            static_cast<uint32_t>(fault.access)};
  }

  uint32_t device_of(uint32_t context) const {
    const auto found = process.contexts.find(context);
    return found != process.contexts.end() ? found->second.device : UINT32_MAX;
  }

  template <class Record>
  [[gnu::noinline]] bool write(storage::TraceWriter& writer, std::string_view bytes) const {
    const auto record = take<Record>(bytes);
    if (!record) return false;
    if constexpr (requires { row(*record, bytes); }) {
      writer.add(row(*record, bytes));
    } else {
      writer.add(row(*record));
    }
    return true;
  }
};

}  // namespace

std::string_view nvtx_name(const Catalog& catalog, std::string_view record) {
  NvtxParts parts;
  if (!split_nvtx(record, parts)) return {};
  return parts.head.string != 0 ? catalog.strings()[catalog.name(parts.head.string).text]
                                : parts.text;
}

bool write_event(storage::TraceWriter& writer, const Catalog& catalog, const ProcessFacts& process,
                 const Event& event, Interval time, uint8_t range_flags) {
  if (spool::type_of(event.record) == RecordType::kPush &&
      event.record.size() >= sizeof(spool::NvtxRecord) && range_flags == 0 &&
      event.closing.empty()) {
    spool::NvtxRecord head;
    std::memcpy(&head, event.record.data(), sizeof head);
    if (head.flags == 0 && head.string == 0) {
      writer.add_plain_range(time, storage::global_tid(process.id, event.head.tid), head.domain,
                             event.record.substr(sizeof head));
      return true;
    }
  }
  const CudaRows cuda{catalog, process, time, event.callchain};
  switch (spool::type_of(event.record)) {
    case RecordType::kPush:
    case RecordType::kStart:
    case RecordType::kMark:
      return write_nvtx(writer, catalog, process.id, event, time, range_flags);
    case RecordType::kRuntimeCall:
    case RecordType::kOsCall:
    case RecordType::kDriverCall: return cuda.write<spool::CallRecord>(writer, event.record);
    case RecordType::kLibraryCall:
      return cuda.write<spool::LibraryCallRecord>(writer, event.record);
    case RecordType::kKernel: return cuda.write<spool::KernelRecord>(writer, event.record);
    case RecordType::kCopy: return cuda.write<spool::CopyRecord>(writer, event.record);
    case RecordType::kMemset: return cuda.write<spool::MemsetRecord>(writer, event.record);
    case RecordType::kGraph: return cuda.write<spool::GraphRecord>(writer, event.record);
    case RecordType::kMemory: return cuda.write<spool::MemoryRecord>(writer, event.record);
    case RecordType::kCpuFault:
    case RecordType::kGpuFault: return cuda.write<spool::FaultRecord>(writer, event.record);
    case RecordType::kSync: return cuda.write<spool::SyncRecord>(writer, event.record);
    default: return false;
  }
}

}  // namespace gpuprof::record
