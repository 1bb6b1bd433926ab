#include "inject/cpython/code_cache.h"

#include <algorithm>
#include <utility>

namespace gpuprof::cpython {
namespace {

/// Returns the end. It writes up to four bytes.
char* encode_character(char* out, char32_t code) {
  // Python keeps the bytes of a path that are not UTF-8 as these.
  const bool is_escaped_byte = code >= 0xDC80 && code <= 0xDCFF;
  const int trailing = code < 0x80 || is_escaped_byte ? 0
                       : code < 0x800                 ? 1
                       : code < 0x10000               ? 2
                                                      : 3;
  *out++ = static_cast<char>(trailing == 0 ? code : 0xFF80U >> trailing | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i)
    *out++ = static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  return out;
}

}  // namespace

CodeCache::Set& CodeCache::set_of(Address address) {
  return sets_[(address * 0x9E3779B97F4A7C15 >> 32) % kSets];
}

void CodeCache::clear() {
  if (std::exchange(texts_size_, 0) != 0) sets_.fill({});
}

void CodeCache::forget_freed(Memory& memory, Address freed, uint64_t count) {
  const uint64_t seen = std::exchange(freed_seen_, count);
  if (seen == count || texts_size_ == 0) return;
  // Half, since more are written while the ring is read.
  if (!memory.read(&freed_, freed, sizeof freed_) ||
      std::max(count - seen, freed_.count - seen) > FreedCode::kCapacity / 2)
    return clear();
  for (uint64_t next = seen; next != count; ++next) {
    const Address address = freed_.addresses[next % FreedCode::kCapacity];
    for (Code& code : set_of(address)) {
      if (code.address == address) code.address = 0;
    }
  }
}

Code* CodeCache::find(Memory& memory, const InterpreterRecord& interpreter, Address address) {
  if (address == 0) return nullptr;
  Set& set = set_of(address);
  if (Code* known = std::ranges::find(set, address, &Code::address); known != set.end())
    return known;
  ++loads_;
  if (texts_.size() - texts_size_ < 2 * kLongestName + kLongestLineTable + 1) clear();
  const std::optional<Code> code = load(memory, interpreter, address);
  if (!code) return nullptr;
  Code* unused = std::ranges::find(set, Address{0}, &Code::address);
  return &((unused != set.end() ? *unused : set[loads_ % set.size()]) = *code);
}

std::optional<Code> CodeCache::load(Memory& memory, const InterpreterRecord& interpreter,
                                    Address address) {
  const Layout& layout = *layout_of(interpreter.minor);
  const bool holds_instructions = layout.code.instructions >= 0;
  std::array<char, 256> object{};
  const auto pointer = [&object](int offset) { return field_at<Address>(object.data(), offset); };
  const auto number = [&object](int offset) { return field_at<int32_t>(object.data(), offset); };
  if (!memory.read(object.data(), address,
                   holds_instructions ? layout.code.instructions
                                      : layout.code.line_table + sizeof(Address)) ||
      pointer(kObjectType) != interpreter.code_type)
    return std::nullopt;
  const auto function = load_string(memory, layout, pointer(layout.code.name));
  const auto file = load_string(memory, layout, pointer(layout.code.file));
  const auto line_table = load_bytes(memory, pointer(layout.code.line_table));
  if (!function || !file || !line_table) return std::nullopt;
  return Code{address,
              *function,
              *file,
              *line_table,
              number(layout.code.first_line),
              holds_instructions ? 2 * int64_t{number(kObjectSize)} : INT64_MAX,
              holds_instructions ? 2 * int64_t{number(layout.code.first_traceable)} : INT64_MIN,
              INT64_MIN,
              0};
}

std::optional<std::string_view> CodeCache::load_string(Memory& memory, const Layout& layout,
                                                       Address string) {
  std::array<char, kStringState + 1> head{};
  if (!memory.read(head.data(), string, head.size())) return std::nullopt;
  const auto state = static_cast<uint8_t>(head[kStringState]);
  const size_t width = state >> 2 & 7;
  const bool is_compact = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  const size_t length = std::min(field_at<size_t>(head.data(), kObjectSize), kLongestName);
  Address data = string + (is_compact && is_ascii ? layout.ascii_size : layout.unicode_size);
  // An instance of a subclass points to its characters.
  if ((width != 1 && width != 2 && width != 4) ||
      (!is_compact && !memory.read(&data, data, sizeof data)) ||
      !memory.read(characters_.data(), data, length * width))
    return std::nullopt;
  char* const start = texts_.data() + texts_size_;
  char* end = start;
  for (size_t i = 0; i < length && end + sizeof(char32_t) <= start + kLongestName; ++i) {
    char32_t code = 0;
    std::memcpy(&code, &characters_[i * width], width);
    end = encode_character(end, code);
  }
  texts_size_ += end - start;
  return std::string_view(start, end - start);
}

std::optional<std::string_view> CodeCache::load_bytes(Memory& memory, Address bytes) {
  size_t size = 0;
  if (!memory.read(&size, bytes + kObjectSize, sizeof size)) return std::nullopt;
  size = std::min(size, kLongestLineTable);
  char* const start = texts_.data() + texts_size_;
  if (!memory.read(start, bytes + kBytesData, size)) return std::nullopt;
  // One more, so that a cache with any entry has some text.
  texts_size_ += size + 1;
  return std::string_view(start, size);
}

}  // namespace gpuprof::cpython
