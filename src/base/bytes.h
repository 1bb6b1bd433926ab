#pragma once

#include <optional>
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

/// Writes values as bytes, or reads them back in the same build of gpuprof. A type lists its
/// members once, for both, in `void serialize(Archive&)`.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : unread_(bytes) {}

  bool is_reading() const { return unread_.has_value(); }
  std::string_view unread() const { return *unread_; }
  std::string take_bytes() && { return std::move(written_); }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

 private:
  [[gnu::noinline]] void transfer_bytes(void* data, size_t size) {
    if (!unread_) return static_cast<void>(written_.append(static_cast<char*>(data), size));
    check_room(size);
    unread_->copy(static_cast<char*>(data), size);
    unread_->remove_prefix(size);
  }
  void check_room(size_t size) const {
    if (size > unread_->size()) fail("a record ends {} bytes early", size - unread_->size());
  }
  size_t transfer_size(size_t size) {
    transfer(size);
    if (unread_) check_room(size);
    return size;
  }

  template <class T>
  void transfer(T& value) {
    if constexpr (requires { value.serialize(*this); }) {
      value.serialize(*this);
    } else if constexpr (std::is_same_v<T, bool>) {
      auto byte = static_cast<uint8_t>(value);
      transfer(byte);
      value = byte != 0;
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      transfer_bytes(&value, sizeof value);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { typename T::mapped_type; }) {
      auto entry = value.begin();
      for (size_t count = transfer_size(value.size()); count > 0; --count) {
        auto key = unread_ ? typename T::key_type() : (entry++)->first;
        transfer(key);
        transfer(value[key]);
      }
    } else {
      value.resize(transfer_size(value.size()));
      if constexpr (std::is_same_v<T, std::string>)
        return transfer_bytes(value.data(), value.size());
      for (auto& item : value) transfer(item);
    }
  }

  std::string written_;
  std::optional<std::string_view> unread_;
};

/// Writing changes no value, but shares its code with reading.
template <class... Values>
std::string to_bytes(const Values&... values) {
  Archive archive;
  archive(const_cast<Values&>(values)...);
  return std::move(archive).take_bytes();
}

/// Gives the bytes after the values. Throws if there are too few.
template <class... Values>
std::string_view from_bytes(std::string_view bytes, Values&... values) {
  Archive archive(bytes);
  archive(values...);
  return archive.unread();
}

/// Takes a value off the front of `bytes`. Throws if there are too few.
template <class T>
T take_value(std::string_view& bytes) {
  T value{};
  bytes = from_bytes(bytes, value);
  return value;
}

template <class T>
T first_value(std::string_view bytes) {
  return take_value<T>(bytes);
}

}  // namespace gpuprof
