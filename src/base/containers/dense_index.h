#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gpuprof {

inline constexpr uint64_t kHashMultiplier = 0x9E3779B97F4A7C15;

inline uint64_t hash_bytes(const void* data, size_t size) {
  const auto* bytes = static_cast<const char*>(data);
  uint64_t hash = size;
  const auto mix = [&](uint64_t word) {
    hash = (hash ^ word) * kHashMultiplier;
    hash ^= hash >> 32;
  };
  uint64_t word = 0;
  if (size < sizeof word) {
    for (size_t i = 0; i < size; ++i) word = word << 8 | static_cast<uint8_t>(bytes[i]);
  } else {
    for (size_t at = 0; at + sizeof word < size; at += sizeof word) {
      std::memcpy(&word, bytes + at, sizeof word);
      mix(word);
    }
    std::memcpy(&word, bytes + size - sizeof word, sizeof word);
  }
  mix(word);
  return hash * kHashMultiplier >> 32;
}

/// Numbers distinct keys 0, 1, 2... in the order met. Grouping, joining and interning all rest on
/// it; it is several times faster than std::unordered_map because it allocates nothing per key.
template <class Key>
class DenseIndex {
 public:
  /// `keep(key)` gives the copy to store when the key is new.
  template <class Keep = std::identity>
  uint32_t insert(const Key& key, Keep keep = {}) {
    if (keys_.size() * 2 >= slots_.size()) rehash(std::max<size_t>(16, slots_.size() * 2));
    const uint32_t hash = hash_of(key);
    Slot& slot = slots_[probe(key, hash)];
    if (slot.index == kEmpty) {
      keys_.push_back(keep(key));
      slot = {hash, static_cast<uint32_t>(keys_.size() - 1)};
    }
    return slot.index;
  }

  std::optional<uint32_t> find(const Key& key) const {
    if (slots_.empty()) return std::nullopt;
    const uint32_t index = slots_[probe(key, hash_of(key))].index;
    return index == kEmpty ? std::nullopt : std::optional(index);
  }

  size_t size() const { return keys_.size(); }
  const Key& operator[](size_t index) const { return keys_[index]; }
  const std::vector<Key>& keys() const { return keys_; }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;
  using Words = std::array<uint32_t, sizeof(Key) / 4>;
  struct Slot {
    uint32_t hash = 0;
    uint32_t index = kEmpty;
  };

  static uint32_t hash_of(const Key& key) {
    if constexpr (std::is_same_v<Key, std::string_view>) {
      return static_cast<uint32_t>(hash_bytes(key.data(), key.size()));
    } else {
      static_assert(std::has_unique_object_representations_v<Key>, "padding would be hashed");
      if constexpr (alignof(Key) == sizeof(uint32_t)) {
        // Field by field: loading two at once from a key that was just made stalls the processor.
        uint64_t hash = 0;
        for (const uint32_t word : std::bit_cast<Words>(key))
          hash = (std::rotl(hash, 26) ^ word) * kHashMultiplier;
        return static_cast<uint32_t>(hash >> 32);
      }
      return static_cast<uint32_t>(hash_bytes(&key, sizeof key));
    }
  }

  static bool are_equal(const Key& a, const Key& b) {
    if constexpr (std::is_same_v<Key, std::string_view> || alignof(Key) != sizeof(uint32_t)) {
      return a == b;
    } else {
      const auto [ours, theirs] = std::pair(std::bit_cast<Words>(a), std::bit_cast<Words>(b));
      return std::ranges::equal(ours, theirs, [](uint32_t x, uint32_t y) { return x == y; });
    }
  }

  size_t probe(const Key& key, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
      const Slot& slot = slots_[at];
      if (slot.index == kEmpty || (slot.hash == hash && are_equal(keys_[slot.index], key)))
        return at;
    }
  }

  [[gnu::noinline]] void rehash(size_t capacity) {
    std::vector<Slot> grown(capacity);
    for (const Slot& slot : slots_) {
      if (slot.index == kEmpty) continue;
      size_t at = slot.hash & (capacity - 1);
      while (grown[at].index != kEmpty) at = (at + 1) & (capacity - 1);
      grown[at] = slot;
    }
    slots_ = std::move(grown);
  }

  std::vector<Slot> slots_;
  std::vector<Key> keys_;
};

/// A DenseIndex with a value for each key.
template <class Key, class Value>
class DenseMap {
 public:
  Value& operator[](const Key& key) {
    return get(key, [] { return Value(); });
  }

  const Value* find(const Key& key) const {
    const auto index = index_.find(key);
    return index ? &values_[*index] : nullptr;
  }

  /// The value for `key`, which `make()` gives on first use.
  template <class Make>
  Value& get(const Key& key, Make make) {
    const uint32_t index = index_.insert(key);
    if (index == values_.size()) values_.push_back(make());
    return values_[index];
  }

  size_t size() const { return values_.size(); }
  const Key& key(size_t index) const { return index_[index]; }
  Value& value(size_t index) { return values_[index]; }
  const Value& value(size_t index) const { return values_[index]; }

 private:
  DenseIndex<Key> index_;
  std::vector<Value> values_;
};

}  // namespace gpuprof
