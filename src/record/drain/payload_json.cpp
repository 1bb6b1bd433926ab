#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/text/text.h"
#include "inject/spool/payload_types.h"
#include "model/payload_strings.h"
#include "record/drain/row_decoder.h"

namespace gpuprof::record {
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
      : catalog_(catalog), domain_(domain), strings_(strings), result_(result) {}

  void decode(uint64_t schema_id, std::string_view bytes) {
    if (schema_id == spool::kJsonMembersSchema)
      return static_cast<void>(out_.append(out_.empty() ? "" : ",").append(bytes));
    const PayloadSchema* schema = catalog_.schema(domain_, schema_id);
    // A union has no fields here, since which of them holds is not known.
    const bool is_struct = schema != nullptr && !schema->is_enum;
    if (is_struct && !schema->fields.empty()) return append_members(*schema, bytes);
    begin_member("value");
    const size_t size = size_of(schema_id);
    if (spool::payload_type(schema_id).kind == PayloadType::kString)
      return append_json_string(out_, before_nul(bytes));
    if (size == 0 || is_struct) return append_hex(bytes);
    bytes.size() > size ? append_array(schema_id, bytes, (bytes.size() + size - 1) / size)
                        : append_value(schema_id, bytes);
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
    // Spelled plainly, it would read as a reference.
    name == kStringReferenceKey ? static_cast<void>(out_ += R"("\u0024string")")
                                : append_json_string(out_, name);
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
      result_.is_partial = true;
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
        out_ += std::isfinite(value) ? fmt::format("{}", value) : fmt::format("\"{}\"", value);
        break;
      }
      case PayloadType::kRegisteredString: return append_registered_string(bits);
      default: append_hex(bytes);
    }
  }

  StringId registered_string(uint64_t handle) {
    const auto id = static_cast<uint32_t>(handle);
    result_.is_partial |= !catalog_.has_name(id);
    return catalog_.name(id);
  }

  void append_registered_string(uint64_t handle) {
    if (handle == 0) return void(out_ += "null");
    const StringId id = registered_string(handle);
    const std::string_view text = catalog_.strings()[id];
    text.size() > kLongestInlineString ? append_string_reference(out_, id)
                                       : append_json_string(out_, text);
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
    if (schema.fields.empty()) return append_hex(bytes);
    ++depth_;
    out_ += '{';
    append_members(schema, bytes);
    out_ += '}';
    --depth_;
  }

  void append_array(uint64_t type, std::string_view bytes, uint64_t count) {
    const size_t size = size_of(type);
    out_ += '[';
    uint64_t done = 0;
    for (; done < count && size != 0 && bytes.size() >= size && out_.size() <= kMaxOutput;
         ++done, bytes.remove_prefix(size)) {
      if (done > 0) out_ += ',';
      append_value(type, bytes);
    }
    result_.is_partial |= done < count;
    out_ += ']';
  }

  uint64_t element_count(const PayloadSchema& schema, const spool::SchemaField& field,
                         std::string_view bytes) {
    const uint64_t kind = spool::array_kind(field.flags);
    if (kind == 0 || kind == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE) return field.array_detail;
    if (kind == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX) {
      if (field.array_detail >= schema.fields.size()) {
        result_.is_partial = true;
        return 0;
      }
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
    if (spool::payload_type(field.type).kind != PayloadType::kString) return std::nullopt;
    const uint64_t size = element_count(schema, field, bytes);
    const std::string_view room = slice(bytes, field.offset, size);
    result_.is_partial |= room.size() < size && before_nul(room).size() == room.size();
    return before_nul(room);
  }

  /// False if the field holds no text.
  bool take_message(const spool::SchemaField& field, std::optional<std::string_view> text,
                    std::string_view bytes) {
    if (text) {
      result_.message = *text;
      result_.message_id.reset();
      return true;
    }
    if (spool::payload_type(field.type).kind != PayloadType::kRegisteredString) return false;
    if (const uint64_t handle = unsigned_in(slice(bytes, field.offset)); handle != 0) {
      result_.message = "";
      result_.message_id = registered_string(handle);
    }
    return true;
  }

  void append_members(const PayloadSchema& schema, std::string_view bytes) {
    for (const auto& field : schema.fields) {
      const spool::SchemaField layout = located(field.layout, bytes);
      const std::optional<std::string_view> text = text_of(schema, layout, bytes);
      if ((layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) != 0 &&
          take_message(layout, text, bytes))
        continue;
      if ((layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE) != 0) continue;
      begin_member(field.name.empty() ? std::to_string(&field - schema.fields.data()) : field.name);
      const std::string_view value = slice(bytes, layout.offset);
      if (text) {
        append_json_string(out_, *text);
      } else if ((layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER) != 0 ||
                 spool::is_string_pointer(layout.type, layout.flags, layout.array_detail)) {
        append_value(NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS, value);
        // What it points to was meant to be kept, and only the target could have read it.
        result_.is_partial |= unsigned_in(value) != 0 &&
                              (spool::payload_type(layout.type).kind == PayloadType::kString ||
                               (layout.flags & NVTX_PAYLOAD_ENTRY_FLAG_DEEP_COPY) != 0);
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
  std::string& out_ = result_.members;
  int depth_ = 0;
};

}  // namespace

void DecodedPayloads::add(const Catalog& catalog, uint32_t domain, std::string_view blobs) {
  while (const auto blob = spool::take<spool::PayloadBlob>(blobs)) {
    PayloadDecoder(catalog, domain, slice(blobs, blob->size, blob->strings_size), *this)
        .decode(blob->schema, blobs.substr(0, blob->size));
    is_partial |= blobs.size() < size_t{blob->size} + blob->strings_size;
    blobs = slice(blobs, size_t{blob->size} + blob->strings_size);
  }
  is_partial |= !blobs.empty();
}

}  // namespace gpuprof::record
