#include "base/containers/packed.h"

#include <algorithm>

namespace gpuprof {

void PackedInts::append(std::span<const int64_t> values) {
  while (!values.empty()) {
    const size_t count = std::min(values.size(), kBlockSize - tail_.size());
    tail_.insert(tail_.end(), values.data(), values.data() + count);
    values = values.subspan(count);
    size_ += count;
    if (tail_.size() == kBlockSize) pack_tail();
  }
}

void PackedInts::pad_to(size_t count) {
  while (size() < count) push_back(blank_);
}

void PackedInts::add_to_all(int64_t amount) {
  for (Block& block : blocks_) block.least += amount;
  for (int64_t& value : tail_) value += amount;
}

void PackedInts::pack_tail() {
  const size_t count = tail_.size();
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  for (const int64_t value : tail_) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  size_t bits = std::bit_width(static_cast<uint64_t>(most) - least);
  // One load of eight bytes must reach a value that starts at any bit of the first.
  if (bits > 56) bits = 64;
  Block block{std::unique_ptr<char[]>(new char[count * bits / 8 + sizeof(uint64_t)]),
              static_cast<uint64_t>(least), bits == 64 ? UINT64_MAX : (uint64_t{1} << bits) - 1,
              bits};
  char* out = block.bytes.get();
  uint64_t word = 0;
  for (size_t i = 0, used = 0; i < count && bits != 0; ++i) {
    word |= (tail_[i] - block.least) << used;
    std::memcpy(out, &word, sizeof word);
    used += bits;
    out += used / 8;
    word = bits == 64 ? 0 : word >> (used & 56);
    used %= 8;
  }
  std::memcpy(out, &word, sizeof word);
  blocks_.push_back(std::move(block));
  packed_ += count;
  tail_.clear();
}

}  // namespace gpuprof
