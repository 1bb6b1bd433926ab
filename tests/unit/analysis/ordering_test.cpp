#include <gtest/gtest.h>

#include <numeric>

#include "base/containers/sorting.h"

namespace gpuprof::analysis {
namespace {

TEST(Ordering, APartitionPointIsFoundFromAnyHint) {
  for (size_t size = 0; size < 40; ++size) {
    std::vector<size_t> items(size);
    std::iota(items.begin(), items.end(), 0);
    for (size_t point = 0; point <= size; ++point) {
      for (size_t hint = 0; hint < size + 3; ++hint)
        ASSERT_EQ(partition_point_near(items, hint, [&](size_t item) { return item < point; }),
                  point);
    }
  }
}

}  // namespace
}  // namespace gpuprof::analysis
