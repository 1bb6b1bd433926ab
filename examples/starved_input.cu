// The GPU idles while the one host thread loads each batch.
// --fixed loads several batches ahead, on other threads.

#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "example.cuh"

constexpr int kBatch = 1 << 20;

void load(float* batch, int step) {
  const Range range("load");
  // Stands in for storage and decoding.
  std::this_thread::sleep_for(std::chrono::milliseconds(8));
  for (int i = 0; i < kBatch; ++i) batch[i] = static_cast<float>(step);
}

int main(int argc, char** argv) {
  constexpr int kSteps = 60;
  const bool fixed = wants_fix(argc, argv);
  const int slots = fixed ? 12 : 1;
  float* host = pinned_floats(size_t{kBatch} * slots);
  float* device = device_floats(kBatch);
  std::vector<std::future<void>> loads(slots);
  const auto request = [&](int step) {
    if (step >= kSteps) return;
    loads[step % slots] = std::async(fixed ? std::launch::async : std::launch::deferred, load,
                                     host + step % slots * kBatch, step);
  };

  for (int step = 0; step < slots; ++step) request(step);
  for (int step = 0; step < kSteps; ++step) {
    const Range whole("step");
    {
      const Range range("wait for input");
      loads[step % slots].get();
    }
    const Range range("train");
    check(cudaMemcpy(device, host + step % slots * kBatch, kBatch * sizeof(float),
                     cudaMemcpyHostToDevice));
    request(step + slots);
    launch_relax(device, kBatch, 20000);
  }
  check(cudaDeviceSynchronize());
  return 0;
}
