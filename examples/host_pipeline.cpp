// A pipeline that needs no GPU: one thread makes batches, and another waits for each and finds its
// median. An argument sets the size of a batch, to give `gpuprof diff` a change to find.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <nvtx3/nvtx3.hpp>
#include <random>
#include <string>
#include <vector>

namespace {

using Batch = std::vector<double>;

Batch load(size_t size, int seed) {
  const nvtx3::scoped_range whole{"load"};
  Batch batch(size);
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

int main(int argc, char** argv) {
  constexpr int kSteps = 20;
  const size_t size = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 400'000;
  if (size == 0) {
    std::fputs("usage: host_pipeline [BATCH_SIZE]\n", stderr);
    return 2;
  }
  // Otherwise two threads would race to do this, and the loser's first range would wait.
  nvtxInitialize(nullptr);
  double total = 0;
  std::future<Batch> next = std::async(std::launch::async, load, size, 0);
  for (int step = 1; step <= kSteps; ++step) {
    const nvtx3::scoped_range range{"step " + std::to_string(step)};
    Batch batch = wait_for(next);
    if (step < kSteps) next = std::async(std::launch::async, load, size, step);
    total += median(std::move(batch));
  }
  std::printf("mean of medians: %f\n", total / kSteps);
}
