#pragma once

// A probe prints what it sees as KEY=VALUE lines, and leaves the judging to its check.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <ctime>

#include "kernels.h"

/// Ends the probe if a call of CUDA or CUPTI fails.
#define CHECK(call) probe::check(call, #call)

namespace probe {

void check(cudaError_t result, const char* call);

/// Ends the probe, and makes the kit skip its check.
[[noreturn]] void cannot_run(const char* reason);

/// Makes a context and loads `tick` and `spin`, since loading a kernel may wait for the GPU.
/// It launches neither.
void start_cuda();

void say(const char* key, int64_t value);
void say(const char* key, const char* value);

int64_t now(clockid_t clock = CLOCK_MONOTONIC);
void sleep_for(int64_t nanoseconds);

cudaStream_t new_stream();

class Range {
 public:
  explicit Range(const char* name);
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range();
};

}  // namespace probe
