// Each block reserves shared memory for the longest window that the filter supports. Only a few
// warps then fit on an SM, too few to hide the latency of their loads.
// --fixed reserves what the window in use needs.

#include "checked.cuh"

constexpr int kBlockChannels = 64;
constexpr int kSamples = 64;
constexpr int kWindow = 8;
/// 48 KiB for a block.
constexpr int kLongestWindow = 192;

/// A moving average. Each thread follows one channel, and keeps its last samples in shared memory.
__global__ void smooth_channels(float* out, const float* in, int channels, int window) {
  extern __shared__ float history[];
  float* mine = history + threadIdx.x;
  for (int slot = 0; slot < window; ++slot) mine[slot * kBlockChannels] = 0;
  const float weight = 1.0F / window;
  float total = 0;
  int slot = 0;
  for (int at = thread_index(); at < kSamples * channels; at += channels) {
    const float sample = in[at];
    total += sample - mine[slot * kBlockChannels];
    mine[slot * kBlockChannels] = sample;
    out[at] = total * weight;
    if (++slot == window) slot = 0;
  }
}

int main(int argc, char** argv) {
  constexpr int kSteps = 300;
  const int channels = sm_count() * 8192;
  const int count = channels * kSamples;
  const int slots = wants_fix(argc, argv) ? kWindow : kLongestWindow;
  const size_t shared_bytes = slots * kBlockChannels * sizeof(float);
  const float* in = device_input(count);
  float* out = device_floats(count);
  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    smooth_channels<<<channels / kBlockChannels, kBlockChannels, shared_bytes>>>(out, in, channels,
                                                                                 kWindow);
  }
  check_output(out, count, [&](int i) {
    double total = 0;
    for (int age = 0; age < kWindow && age * channels <= i; ++age)
      total += input_at(i - age * channels);
    return total / kWindow;
  });
  return 0;
}
