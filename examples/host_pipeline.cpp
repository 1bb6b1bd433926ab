// A pipeline that needs no GPU: one thread makes batches, and another waits for each and finds its
// median.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <future>
#include <nvtx3/nvtx3.hpp>
#include <random>
#include <string>
#include <vector>

namespace {

using Batch = std::vector<double>;

Batch load(int seed) {
  const nvtx3::scoped_range whole{"load"};
  Batch batch(400'000);
  {
    const nvtx3::scoped_range range{"generate"};
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    for (double& value : batch) value = normal(random);
  }
  const nvtx3::scoped_range range{"transform"};
  for (double& value : batch) value = std::tanh(value);
  return batch;
}

double median(Batch batch) {
  const nvtx3::scoped_range range{"select"};
  const auto middle = batch.begin() + std::ssize(batch) / 2;
  std::nth_element(batch.begin(), middle, batch.end());
  return *middle;
}

Batch wait_for(std::future<Batch>& next) {
  const nvtx3::scoped_range range{"wait for input"};
  return next.get();
}

}  // namespace

int main() {
  constexpr int kSteps = 20;
  // Otherwise two threads would race to do this, and the loser's first range would wait.
  nvtxInitialize(nullptr);
  double total = 0;
  std::future<Batch> next = std::async(std::launch::async, load, 0);
  for (int step = 1; step <= kSteps; ++step) {
    const nvtx3::scoped_range range{"step " + std::to_string(step)};
    Batch batch = wait_for(next);
    if (step < kSteps) next = std::async(std::launch::async, load, step);
    total += median(std::move(batch));
  }
  std::printf("mean of medians: %f\n", total / kSteps);
}
