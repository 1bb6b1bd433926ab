#include "inject/nvtx/nvtx_payloads.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "inject/runtime/process.h"
#include "inject/spool/payload_types.h"

namespace gpuprof::collector {
namespace {

// The bits of `fieldMask`, whose names differ between versions of NVTX.
constexpr uint64_t kSchemaHasType = 1 << 2;
constexpr uint64_t kSchemaHasEntries = 1 << 4;
constexpr uint64_t kSchemaHasCount = 1 << 5;
constexpr uint64_t kSchemaHasSize = 1 << 6;
constexpr uint64_t kSchemaHasAlignment = 1 << 7;
constexpr uint64_t kSchemaHasId = 1 << 8;
constexpr uint64_t kEnumHasEntries = 1 << 2;
constexpr uint64_t kEnumHasCount = 1 << 3;
constexpr uint64_t kEnumHasSize = 1 << 4;
constexpr uint64_t kEnumHasId = 1 << 5;

constexpr size_t kMaxPayloadSize = size_t{1} << 20;
constexpr size_t kMaxPayloads = 64;

struct Extent {
  size_t size = 0;
  size_t alignment = 1;
};

/// What the hooks must know of a schema. The list only grows, so they read it without a lock.
struct Schema {
  uint32_t domain = 0;
  uint64_t id = 0;
  Extent extent;
  std::vector<size_t> string_pointer_offsets;
  const Schema* next = nullptr;
};

std::atomic<const Schema*> schemas = nullptr;

const Schema* find_schema(Domain domain, uint64_t id) {
  const Schema* schema = schemas.load(std::memory_order_acquire);
  while (schema != nullptr && (schema->id != id || schema->domain != domain.id))
    schema = schema->next;
  return schema;
}

uint64_t publish(spool::RecordType type, std::unique_ptr<Schema> schema, std::string_view fields) {
  if (schema->id == 0)
    schema->id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START + ++attachment.header->last_string;
  const uint64_t id = schema->id;
  current_process().define(type, spool::SchemaRecord{{}, schema->domain, id, schema->extent.size},
                           fields);
  const NamesLock lock;
  schema->next = schemas;
  schemas.store(schema.release(), std::memory_order_release);
  return id;
}

void append_field(std::string& out, spool::SchemaField field, const char* name) {
  const std::string_view text = to_utf8(name);
  field.name_size = text.size();
  spool::append_bytes(out, field);
  out += text;
}

/// The size is zero if it is known only once there is a payload, or not at all.
Extent extent_of(Domain domain, const nvtxPayloadSchemaEntry_t& entry) {
  if ((entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER) != 0 || spool::is_offset(entry.flags) ||
      spool::is_string_pointer(entry.type, entry.flags, entry.arrayOrUnionDetail)) {
    return {sizeof(void*), alignof(void*)};
  }
  const spool::PayloadType type = spool::payload_type(entry.type);
  Extent extent{type.size, std::max<size_t>(type.size, 1)};
  if (const Schema* nested = find_schema(domain, entry.type)) extent = nested->extent;
  const uint64_t array = spool::array_kind(entry.flags);
  if (array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE ||
      (array == 0 && type.kind == spool::PayloadType::kString)) {
    extent.size *= entry.arrayOrUnionDetail;
  } else if (array != 0) {
    extent.size = 0;
  }
  return extent;
}

size_t align_up(size_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

void append_payload(std::string& out, Domain domain, const nvtxPayloadData_t& payload) {
  const auto* bytes = static_cast<const char*>(payload.payload);
  const Schema* schema = find_schema(domain, payload.schemaId);
  size_t size = payload.size;
  if (size == SIZE_MAX) {
    const spool::PayloadType type = spool::payload_type(payload.schemaId);
    size = schema != nullptr                          ? schema->extent.size
           : type.kind == spool::PayloadType::kString ? std::strlen(bytes)
                                                      : type.size;
  }
  if (size > kMaxPayloadSize) {
    current_process().slot().count(spool::kCutStrings);
    size = kMaxPayloadSize;
  }
  const size_t start = out.size();
  out.append(sizeof(spool::PayloadBlob), '\0').append(bytes, size);
  const size_t strings_start = out.size();
  if (schema != nullptr) {
    for (const size_t offset : schema->string_pointer_offsets) {
      const char* text = nullptr;
      if (offset + sizeof text <= size) std::memcpy(&text, bytes + offset, sizeof text);
      const std::string_view whole = to_utf8(text);
      if (whole.size() > kMaxPayloadSize) current_process().slot().count(spool::kCutStrings);
      out.append(whole.substr(0, kMaxPayloadSize)) += '\0';
    }
  }
  const spool::PayloadBlob blob{payload.schemaId, static_cast<uint32_t>(size),
                                static_cast<uint32_t>(out.size() - strings_start)};
  std::memcpy(&out[start], &blob, sizeof blob);
}

}  // namespace

uint64_t register_schema(Domain domain, const nvtxPayloadSchemaAttr_t* attributes) {
  if (attributes == nullptr || (attributes->fieldMask & kSchemaHasEntries) == 0 ||
      attributes->entries == nullptr)
    return 0;
  const auto has = [attributes](uint64_t bit) { return (attributes->fieldMask & bit) != 0; };
  const size_t count =
      has(kSchemaHasCount) && attributes->numEntries != 0 ? attributes->numEntries : SIZE_MAX;
  const size_t packing =
      has(kSchemaHasAlignment) && attributes->packAlign != 0 ? attributes->packAlign : SIZE_MAX;
  // Which member of a union holds is not decoded.
  const bool is_union = has(kSchemaHasType) && attributes->type >= NVTX_PAYLOAD_SCHEMA_TYPE_UNION;

  auto schema = std::make_unique<Schema>();
  schema->domain = domain.id;
  schema->id = has(kSchemaHasId) ? attributes->schemaId : 0;
  std::string fields;
  size_t next_offset = 0;
  bool next_offset_is_known = true;
  for (size_t i = 0;
       !is_union && i < count && attributes->entries[i].type != NVTX_PAYLOAD_ENTRY_TYPE_INVALID;
       ++i) {
    const nvtxPayloadSchemaEntry_t& entry = attributes->entries[i];
    if (entry.offset == 0 && !next_offset_is_known) break;
    const Extent extent = extent_of(domain, entry);
    const size_t alignment = std::min(extent.alignment, packing);
    const size_t offset = entry.offset != 0 ? entry.offset : align_up(next_offset, alignment);
    append_field(
        fields,
        {entry.flags, entry.type, entry.arrayOrUnionDetail, static_cast<uint32_t>(offset), 0},
        entry.name);
    if (spool::is_string_pointer(entry.type, entry.flags, entry.arrayOrUnionDetail))
      schema->string_pointer_offsets.push_back(offset);
    schema->extent.alignment = std::max(schema->extent.alignment, alignment);
    next_offset = offset + extent.size;
    next_offset_is_known = extent.size != 0;
  }
  const bool size_is_given = has(kSchemaHasSize) && attributes->payloadStaticSize != 0;
  schema->extent.size = size_is_given ? attributes->payloadStaticSize
                                      : align_up(next_offset, schema->extent.alignment);
  return publish(spool::RecordType::kSchema, std::move(schema), fields);
}

uint64_t register_enum(Domain domain, const nvtxPayloadEnumAttr_t* attributes) {
  constexpr uint64_t kNeeded = kEnumHasEntries | kEnumHasCount;
  if (attributes == nullptr || (attributes->fieldMask & kNeeded) != kNeeded ||
      attributes->entries == nullptr)
    return 0;
  auto schema = std::make_unique<Schema>();
  schema->domain = domain.id;
  schema->id = (attributes->fieldMask & kEnumHasId) != 0 ? attributes->schemaId : 0;
  const size_t size = (attributes->fieldMask & kEnumHasSize) != 0 && attributes->sizeOfEnum != 0
                          ? attributes->sizeOfEnum
                          : sizeof(int);
  schema->extent = {size, size};
  std::string fields;
  for (const nvtxPayloadEnum_t& entry : std::span(attributes->entries, attributes->numEntries)) {
    append_field(fields, {0, entry.value, 0, 0, 0}, entry.name);
  }
  return publish(spool::RecordType::kEnum, std::move(schema), fields);
}

void append_payloads(std::string& out, Domain domain, Payloads payloads) {
  const size_t start = out.size();
  out.append(sizeof(uint32_t), '\0');
  if (payloads.size() > kMaxPayloads) current_process().slot().count(spool::kCutStrings);
  for (const nvtxPayloadData_t& payload : payloads.first(std::min(payloads.size(), kMaxPayloads))) {
    if (payload.payload != nullptr) append_payload(out, domain, payload);
  }
  const auto size = static_cast<uint32_t>(out.size() - start - sizeof(uint32_t));
  std::memcpy(&out[start], &size, sizeof size);
}

}  // namespace gpuprof::collector
