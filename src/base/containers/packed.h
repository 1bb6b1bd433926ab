#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

namespace gpuprof {

/// A list of integers that only grows. Each block of them is stored as differences from its
/// smallest, in as few bits as those need: a time takes about 4 bytes, and a constant none.
class PackedInts {
 public:
  static constexpr size_t kBlockSize = 1024;

  /// `blank` is what every place past the end holds.
  explicit PackedInts(int64_t blank) : blank_(blank) {}
  PackedInts() = default;

  size_t size() const { return size_; }

  [[gnu::always_inline]] int64_t operator[](size_t index) const {
    if (index >= packed_) return index >= size_ ? blank_ : tail_[index - packed_];
    return blocks_[index / kBlockSize][index % kBlockSize];
  }

  void push_back(int64_t value) {
    tail_.push_back(value);
    if (++size_ % kBlockSize == 0) pack_tail();
  }
  void append(std::span<const int64_t> values);
  void pad_to(size_t count);
  void add_to_all(int64_t amount);
  /// Packs the last, partial block too. Nothing may be added afterwards.
  void seal() {
    if (!tail_.empty()) pack_tail();
    tail_.shrink_to_fit();
  }

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    uint64_t least;
    uint64_t mask;
    size_t bits;

    [[gnu::always_inline]] int64_t operator[](size_t index) const {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[index * bits / 8], sizeof word);
      return static_cast<int64_t>(least + (word >> index * bits % 8 & mask));
    }
  };

  void pack_tail();

  size_t size_ = 0;
  size_t packed_ = 0;
  std::vector<Block> blocks_;
  std::vector<int64_t> tail_;
  int64_t blank_ = 0;
};

/// Goes through a list whose operator[] gives its items by value. As a range, it is the rest of
/// them.
template <class List, class Item, class Index = size_t>
struct ListIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = Item;
  using difference_type = ptrdiff_t;
  using pointer = void;
  using reference = Item;

  const List* list = nullptr;
  size_t index = 0;

  [[gnu::always_inline]] Item operator*() const { return (*list)[static_cast<Index>(index)]; }
  ListIterator& operator++() { return ++index, *this; }
  bool operator==(const ListIterator&) const = default;
  ListIterator begin() const { return *this; }
  ListIterator end() const { return {list, list->size()}; }
};

/// A list of structs, with a PackedInts for each four bytes of them.
template <class T>
class Packed {
 public:
  static_assert(std::has_unique_object_representations_v<T>, "padding would be stored");

  size_t size() const { return words_[0].size(); }
  bool empty() const { return size() == 0; }

  /// Inline, so that the members that a caller ignores are not read.
  [[gnu::always_inline]] T operator[](size_t index) const {
    return get(index, std::make_index_sequence<kWords>());
  }
  void push_back(const T& item) {
    const auto words = std::bit_cast<std::array<int32_t, kWords>>(item);
    for (size_t i = 0; i < kWords; ++i) words_[i].push_back(words[i]);
  }

  ListIterator<Packed, T> begin() const { return {this, 0}; }
  ListIterator<Packed, T> end() const { return {this, size()}; }

 private:
  static constexpr size_t kWords = sizeof(T) / sizeof(int32_t);

  template <size_t... Word>
  [[gnu::always_inline]] T get(size_t index, std::index_sequence<Word...> /*words*/) const {
    return std::bit_cast<T>(std::array{static_cast<int32_t>(words_[Word][index])...});
  }

  std::array<PackedInts, kWords> words_;
};

}  // namespace gpuprof
