#pragma once

#include "base/containers/dense_index.h"

namespace gpuprof {

/// A bit for each correlation id of each process. Zero, which means none, is never in it.
class CorrelationSet {
 public:
  void insert(uint64_t process, uint64_t id) {
    if (id != 0) words_[{process, id / kWordBits}] |= uint64_t{1} << id % kWordBits;
  }

  bool contains(uint64_t process, uint64_t id) const {
    const uint64_t* word = words_.find({process, id / kWordBits});
    return word != nullptr && (*word >> id % kWordBits & 1) != 0;
  }

 private:
  static constexpr uint64_t kWordBits = 64;
  DenseMap<std::array<uint64_t, 2>, uint64_t> words_;
};

}  // namespace gpuprof
