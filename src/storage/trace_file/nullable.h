#pragma once

#include <optional>

namespace gpuprof::storage {

// Values that a row stores as NULL.

template <class T>
std::optional<T> null_if(bool absent, T value) {
  return absent ? std::nullopt : std::optional(value);
}

template <class T>
std::optional<T> null_if_zero(T value) {
  return null_if(value == T{}, value);
}

}  // namespace gpuprof::storage
