#include "probe.h"

#include <nvtx3/nvToolsExt.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

namespace probe {

void check(cudaError_t result, const char* call) {
  if (result == cudaSuccess) return;
  if (result == cudaErrorNoDevice || result == cudaErrorInsufficientDriver)
    cannot_run(cudaGetErrorString(result));
  std::fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorName(result));
  std::exit(1);
}

void cannot_run(const char* reason) {
  constexpr int kSkipStatus = 77;
  std::fprintf(stderr, "cannot run: %s\n", reason);
  std::exit(kSkipStatus);
}

void start_cuda() {
  CHECK(cudaFree(nullptr));
  load_kernels();
}

// Flushed at once, since some probes fork or are killed.
void say(const char* key, int64_t value) {
  std::printf("%s=%" PRId64 "\n", key, value);
  std::fflush(stdout);
}

void say(const char* key, const char* value) {
  std::printf("%s=%s\n", key, value);
  std::fflush(stdout);
}

int64_t now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

void sleep_for(int64_t nanoseconds) {
  timespec left{nanoseconds / (1000 * kMillisecond), nanoseconds % (1000 * kMillisecond)};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

Range::Range(const char* name) { nvtxRangePushA(name); }
Range::~Range() { nvtxRangePop(); }

}  // namespace probe
