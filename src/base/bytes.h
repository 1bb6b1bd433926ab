#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace gpuprof {

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Packs values for the same build of gpuprof to read back on the same kind of machine.
class ByteWriter {
 public:
  template <class T>
  void put(const T& value) {
    bytes_ += bytes_of(value);
  }

  void put_text(std::string_view text) {
    put<uint64_t>(text.size());
    bytes_ += text;
  }

  template <class Map>
  void put_map(const Map& map) {
    put<uint64_t>(map.size());
    for (const auto& [key, value] : map) {
      put_any(key);
      put_any(value);
    }
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void put_any(const std::string& text) { put_text(text); }
  void put_any(const auto& value) { put(value); }

  std::string bytes_;
};

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t size) {
    if (size > rest_.size()) fail("a record ends {} bytes early", size - rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T get() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view get_view() { return take(get<uint64_t>()); }
  std::string get_text() { return std::string(get_view()); }

  template <class Map>
  void get_map(Map& map) {
    for (auto count = get<uint64_t>(); count > 0; --count) {
      auto key = get_any<typename Map::key_type>();
      map[std::move(key)] = get_any<typename Map::mapped_type>();
    }
  }

 private:
  template <class T>
  T get_any() {
    if constexpr (std::is_same_v<T, std::string>) {
      return get_text();
    } else {
      return get<T>();
    }
  }

  std::string_view rest_;
};

}  // namespace gpuprof
