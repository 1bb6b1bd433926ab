#include "capture/payload_json.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/text.h"
#include "spool/payload_types.h"

namespace gpuprof {
namespace {

using spool::PayloadType;

uint64_t unsigned_in(std::string_view bytes) {
  uint64_t value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view slice(std::string_view bytes, size_t offset, size_t size = SIZE_MAX) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

std::string_view before_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

/// Follows a field that holds an offset to where its value is.
spool::SchemaField located(spool::SchemaField field, std::string_view bytes) {
  if (!spool::is_offset(field.flags)) return field;
  const bool is_from_here = (field.flags & NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE) != 0;
  field.offset = std::min<uint64_t>(
      unsigned_in(slice(bytes, field.offset)) + (is_from_here ? field.offset : 0), bytes.size());
  if (spool::payload_type(field.type).kind == PayloadType::kString &&
      spool::array_kind(field.flags) == 0 && field.array_detail == 0) {
    field.flags |= NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
  }
  return field;
}

class PayloadDecoder {
 public:
  PayloadDecoder(const Catalog& catalog, uint32_t domain, std::string_view strings,
                 DecodedPayloads& result)
      : catalog_(catalog),
        domain_(domain),
        strings_(strings),
        result_(result),
        out_(result.members) {}

  void decode(uint64_t schema_id, std::string_view bytes) {
    const PayloadSchema* schema = catalog_.schema(domain_, schema_id);
    if (schema != nullptr && !schema->is_enum) return append_members(*schema, bytes);
    begin_member("value");
    const size_t size = size_of(schema_id);
    if (spool::payload_type(schema_id).kind == PayloadType::kString)
      return append_json_string(out_, before_nul(bytes));
    if (size == 0) return append_hex(bytes);
    bytes.size() > size ? append_array(schema_id, bytes, SIZE_MAX) : append_value(schema_id, bytes);
  }

 private:
  /// Schemas can refer to each other in a circle.
  static constexpr int kMaxDepth = 8;
  static constexpr size_t kMaxOutput = size_t{8} << 20;

  size_t size_of(uint64_t type) const {
    const PayloadSchema* nested = catalog_.schema(domain_, type);
    return nested != nullptr ? nested->size : spool::payload_type(type).size;
  }

  void begin_member(std::string_view name) {
    if (!out_.empty() && !out_.ends_with('{')) out_ += ',';
    append_json_string(out_, name);
    out_ += ':';
  }

  void append_hex(std::string_view bytes) {
    out_ += '"';
    for (const char byte : bytes) out_ += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    out_ += '"';
  }

  void append_value(uint64_t type_id, std::string_view bytes) {
    const size_t size = size_of(type_id);
    bytes = bytes.substr(0, size);
    if (size == 0 || bytes.size() < size || depth_ >= kMaxDepth || out_.size() > kMaxOutput) {
      out_ += "null";
      return;
    }
    const uint64_t bits = unsigned_in(bytes);
    if (const PayloadSchema* nested = catalog_.schema(domain_, type_id))
      return append_nested(*nested, bytes);
    switch (spool::payload_type(type_id).kind) {
      case PayloadType::kSigned:
        out_ += std::to_string(static_cast<int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size));
        break;
      case PayloadType::kUnsigned: out_ += std::to_string(bits); break;
      case PayloadType::kReal: {
        const double value = size == sizeof(float)
                                 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                 : std::bit_cast<double>(bits);
        out_ += std::isfinite(value) ? fmt::format("{}", value) : "null";
        break;
      }
      default: append_hex(bytes);
    }
  }

  void append_nested(const PayloadSchema& schema, std::string_view bytes) {
    if (schema.is_enum) {
      for (const PayloadSchema::Field& enumerator : schema.fields) {
        if (enumerator.layout.type == unsigned_in(bytes))
          return append_json_string(out_, enumerator.name);
      }
      out_ += std::to_string(unsigned_in(bytes));
      return;
    }
    ++depth_;
    out_ += '{';
    append_members(schema, bytes);
    out_ += '}';
    --depth_;
  }

  void append_array(uint64_t type, std::string_view bytes, uint64_t count) {
    const size_t size = size_of(type);
    out_ += '[';
    for (uint64_t i = 0; i < count && size != 0 && bytes.size() >= size;
         ++i, bytes.remove_prefix(size)) {
      if (i > 0) out_ += ',';
      append_value(type, bytes);
    }
    out_ += ']';
  }

  uint64_t element_count(const PayloadSchema& schema, const spool::SchemaField& field,
                         std::string_view bytes) const {
    const uint64_t kind = spool::array_kind(field.flags);
    if (kind == 0 || kind == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE) return field.array_detail;
    if (kind == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX) {
      if (field.array_detail >= schema.fields.size()) return 0;
      const spool::SchemaField& length = schema.fields[field.array_detail].layout;
      return unsigned_in(slice(bytes, length.offset, size_of(length.type)));
    }
    const size_t size = std::max<size_t>(size_of(field.type), 1);
    uint64_t count = 0;
    while (unsigned_in(slice(bytes, field.offset + count * size, size)) != 0) ++count;
    return count;
  }

  std::optional<std::string_view> text_of(const PayloadSchema& schema,
                                          const spool::SchemaField& field, std::string_view bytes) {
    if (spool::is_string_pointer(field.type, field.flags, field.array_detail)) {
      if (depth_ > 0) return std::nullopt;
      const std::string_view text = before_nul(strings_);
      strings_ = slice(strings_, text.size() + 1);
      return text;
    }
    const PayloadType type = spool::payload_type(field.type);
    if (type.kind == PayloadType::kString)
      return before_nul(slice(bytes, field.offset, element_count(schema, field, bytes)));
    if (type.kind != PayloadType::kRegisteredString) return std::nullopt;
    return catalog_.strings()
        [catalog_.name(static_cast<uint32_t>(unsigned_in(slice(bytes, field.offset)))).text];
  }

  void append_members(const PayloadSchema& schema, std::string_view bytes) {
    for (const auto& field : schema.fields) {
      const spool::SchemaField layout = located(field.layout, bytes);
      const std::optional<std::string_view> text = text_of(schema, layout, bytes);
      if (text && (layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) != 0) {
        result_.message = *text;
        continue;
      }
      if ((layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE) != 0) continue;
      begin_member(field.name.empty() ? std::to_string(&field - schema.fields.data()) : field.name);
      const std::string_view value = slice(bytes, layout.offset);
      if (text) {
        append_json_string(out_, *text);
      } else if ((layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER) != 0 ||
                 spool::is_string_pointer(layout.type, layout.flags, layout.array_detail)) {
        append_value(NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS, value);
      } else if (spool::array_kind(layout.flags) != 0) {
        append_array(layout.type, value, element_count(schema, layout, bytes));
      } else {
        append_value(layout.type, value);
      }
    }
  }

  const Catalog& catalog_;
  uint32_t domain_;
  std::string_view strings_;
  DecodedPayloads& result_;
  std::string& out_;
  int depth_ = 0;
};

}  // namespace

void DecodedPayloads::add(const Catalog& catalog, uint32_t domain, std::string_view blobs) {
  while (const auto blob = spool::take<spool::PayloadBlob>(blobs)) {
    PayloadDecoder(catalog, domain, slice(blobs, blob->size, blob->strings_size), *this)
        .decode(blob->schema, blobs.substr(0, blob->size));
    blobs = slice(blobs, size_t{blob->size} + blob->strings_size);
  }
}

}  // namespace gpuprof
