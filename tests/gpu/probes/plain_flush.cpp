// Flushes without force while one kernel runs, and sees what becomes of later records.

#include "support/activity.h"

using namespace probe;

namespace {

int64_t flush_and_count_kernels() {
  flush(false);
  int64_t count = 0;
  for (const auto* kernel : delivered_as<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
    count += kernel->start != 0 && kernel->end > kernel->start ? 1 : 0;
  return count;
}

}  // namespace

int main() {
  subscribe();
  start_activity({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_RUNTIME});
  start_cuda();
  cudaStream_t quick = new_stream();
  cudaStream_t slow = new_stream();
  launch_ticks(10, quick);
  CHECK(cudaStreamSynchronize(quick));
  launch_spin(1000 * kMillisecond, slow);
  say("after_first_flush", flush_and_count_kernels());

  const int64_t requests = buffers_requested();
  launch_ticks(20, quick);
  CHECK(cudaStreamSynchronize(quick));
  say("new_buffers", buffers_requested() - requests);
  say("after_second_flush", flush_and_count_kernels());
  say("spin_was_running", cudaStreamQuery(slow) == cudaErrorNotReady ? 1 : 0);

  CHECK(cudaDeviceSynchronize());
  say("after_last_flush", flush_and_count_kernels());
}
