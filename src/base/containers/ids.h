#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/containers/lists.h"

namespace gpuprof {

/// Ids are `enum class X : uint32_t {}`, so that one kind cannot index another kind's table.
template <class Id>
constexpr uint32_t index_of(Id id) {
  return static_cast<uint32_t>(id);
}

template <class Id>
constexpr Id id_at(size_t index) {
  return static_cast<Id>(index);
}

template <class Id>
inline constexpr Id kNone = static_cast<Id>(UINT32_MAX);

/// The ids 0 to count-1, for use in a range-based for loop.
template <class Id>
class IdRange {
 public:
  struct Iterator {
    uint32_t index;
    Id operator*() const { return static_cast<Id>(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  explicit IdRange(size_t count) : count_(static_cast<uint32_t>(count)) {}
  Iterator begin() const { return {0}; }
  Iterator end() const { return {count_}; }
  size_t size() const { return count_; }

 private:
  uint32_t count_;
};

/// A vector that only its own kind of id can index.
template <class Id, class T>
class IdVector : public std::vector<T> {
 public:
  using std::vector<T>::vector;

  T& operator[](Id id) { return std::vector<T>::operator[](index_of(id)); }
  const T& operator[](Id id) const { return std::vector<T>::operator[](index_of(id)); }
  IdRange<Id> ids() const { return IdRange<Id>(this->size()); }

  Id add(T value) {
    this->push_back(std::move(value));
    return id_at<Id>(this->size() - 1);
  }
};

}  // namespace gpuprof
