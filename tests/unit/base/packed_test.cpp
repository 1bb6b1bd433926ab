#include "base/containers/packed.h"

#include <gtest/gtest.h>

#include <random>

namespace gpuprof {
namespace {

TEST(PackedInts, GivesBackValuesOfEveryWidth) {
  std::mt19937_64 random(1);
  std::vector<int64_t> values;
  PackedInts packed(-7);
  for (size_t bits = 0; bits <= 64; ++bits) {
    const uint64_t base = random();
    std::vector<int64_t> run(1500);
    for (int64_t& value : run)
      value = static_cast<int64_t>(base + (bits == 0 ? 0 : random() >> (64 - bits)));
    if (bits % 2 == 0) packed.append(run);
    for (const int64_t value : run) {
      if (bits % 2 != 0) packed.push_back(value);
      values.push_back(value);
    }
  }
  ASSERT_EQ(packed.size(), values.size());
  for (size_t i = 0; i < values.size(); ++i) ASSERT_EQ(packed[i], values[i]) << i;
  EXPECT_EQ(packed[values.size()], -7);
}

TEST(PackedInts, KeepsAPartialBlockWhenSealed) {
  for (const int64_t count : {0, 1, 7, 1023, 1024, 1025}) {
    for (const int64_t step : {int64_t{0}, int64_t{3}, int64_t{1} << 52}) {
      PackedInts packed(-7);
      for (int64_t i = 0; i < count; ++i) packed.push_back(i * step);
      packed.seal();
      for (int64_t i = 0; i < count; ++i) ASSERT_EQ(packed[i], i * step) << i;
      EXPECT_EQ(packed[count], -7);
    }
  }
}

}  // namespace
}  // namespace gpuprof
