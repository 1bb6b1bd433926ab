#include "analysis/compare/confidence.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace gpuprof::analysis {
namespace {

/// Under no change, every way to deal the values to the two sides is as likely as any other.
TEST(Confidence, CoversAsOftenAsItSaysOverAllDeals) {
  for (const auto& [m, n] : {std::pair(3, 3), {2, 4}, {5, 5}, {4, 7}, {1, 10}, {8, 8}}) {
    double deals = 0;
    double covered = 0;
    double too_high = 0;
    double claimed = 0;
    for (unsigned deal = 0; deal < 1U << (m + n); ++deal) {
      if (std::popcount(deal) != m) continue;
      std::array<std::vector<double>, 2> sides;
      for (int i = 0; i < m + n; ++i) sides.at(deal >> i & 1).push_back(10 + i * i);
      const Bounds bounds = ratio_bounds(sides[1], sides[0]).value_or(Bounds());
      ++deals;
      covered += bounds.low < 1 && bounds.high > 1 ? 1 : 0;
      too_high += bounds.low > 1 ? 1 : 0;
      claimed = bounds.confidence;
    }
    EXPECT_NEAR(covered / deals, claimed, 1e-9) << m << " and " << n;
    EXPECT_LT(too_high / deals, 0.1);
    EXPECT_GT(claimed, 0.8);
  }
}

TEST(Confidence, CoversAsOftenAsItSaysForManySkewedValues) {
  constexpr int kTrials = 2000;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::lognormal_distribution<double> noise(0, 2);
  for (const size_t count : {30, 40}) {
    std::array<double, 2> excess{};
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<double> base(count);
      std::vector<double> next(count);
      for (double& value : base) value = noise(random);
      for (double& value : next) value = 3 * noise(random);
      const std::array found = {ratio_bounds(base, next), median_bounds(next)};
      for (const size_t i : {0, 1}) {
        const Bounds bounds = found.at(i).value_or(Bounds());
        excess.at(i) += (bounds.low < 3 && bounds.high > 3 ? 1 : 0) - bounds.confidence;
      }
    }
    for (const double sum : excess) EXPECT_NEAR(sum / kTrials, 0, 0.03);
  }
}

TEST(Confidence, NeedsEnoughValues) {
  const std::vector<double> two = {1, 2};
  const std::vector<double> three = {3, 4, 5};
  EXPECT_FALSE(ratio_bounds(two, three));
  EXPECT_FALSE(median_bounds(three));
  EXPECT_DOUBLE_EQ(median_bounds({1, 2, 3, 4}).value_or(Bounds()).confidence, 14.0 / 16);
}

TEST(Confidence, ManyChecksShareTheRisk) {
  const std::vector<double> base = {1, 1, 1, 1, 1};
  const std::vector<double> next = {2, 3, 4, 5, 6};
  EXPECT_EQ(ratio_bounds(base, next).value_or(Bounds()).low, 3);
  EXPECT_EQ(ratio_bounds(base, next, 1000).value_or(Bounds()).low, 2);
}

}  // namespace
}  // namespace gpuprof::analysis
