#pragma once

// For the examples that size their work from the GPU, and check their results.

#include <cmath>

#include "example.cuh"

constexpr int kBlockThreads = 256;

inline int sm_count() {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
  return count;
}

inline int blocks_for(int threads) { return (threads + kBlockThreads - 1) / kBlockThreads; }

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// Element `i` of every input: from 0 to 1, and exact in half precision.
__host__ __device__ inline float input_at(int i) { return static_cast<float>(i % 251) / 256; }

template <class Number>
__global__ void make_input(Number* data, int count) {
  if (const int i = thread_index(); i < count) data[i] = input_at(i);
}

template <class Number = float>
Number* device_input(int count) {
  Number* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(Number)));
  make_input<<<blocks_for(count), kBlockThreads>>>(data, count);
  check(cudaDeviceSynchronize());
  return data;
}

/// Waits for the GPU, and exits unless output `i` is `expected(i)`. It reads a sample, so that the
/// check stays a small part of the trace.
template <class Expected>
void check_output(const float* output, int count, Expected expected) {
  constexpr int kMostSamples = 509;
  constexpr double kTolerance = 0.005;
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  const int samples = count < kMostSamples ? count : kMostSamples;
  const int stride = count / samples;
  const int first = count - 1 - (samples - 1) * stride;
  float values[kMostSamples];
  check(cudaMemcpy2D(values, sizeof(float), output + first, stride * sizeof(float), sizeof(float),
                     samples, cudaMemcpyDeviceToHost));
  for (int sample = 0; sample < samples; ++sample) {
    const int i = first + sample * stride;
    const double wanted = expected(i);
    if (std::abs(values[sample] - wanted) <= kTolerance * std::fmax(std::abs(wanted), 1)) continue;
    std::fprintf(stderr, "Output %d is %g, and should be %g\n", i, values[sample], wanted);
    std::exit(1);
  }
}

constexpr float kWarmingRate = 1.0F / 65536;

/// The temperature of a cell after `ticks` in surroundings at 1. Each tick needs the one before, so
/// the time that it takes depends on the GPU's clock and little else.
__device__ inline float warm(float temperature, int ticks) {
  for (int tick = 0; tick < ticks; ++tick)
    temperature = temperature * (1 - kWarmingRate) + kWarmingRate;
  return temperature;
}

/// What `warm` should give for input `i`.
inline double warmed_input(int i, int ticks) {
  return 1 - (1 - input_at(i)) * std::pow(1.0 - kWarmingRate, ticks);
}
