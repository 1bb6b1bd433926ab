// Asks CUPTI for runtime and driver records, and counts the driver calls within runtime calls.

#include <cupti_version.h>

#include "support/activity.h"

using namespace probe;

int main() {
  subscribe();
  start_activity({CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                  CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                  CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION});
  start_cuda();
  int value = 0;
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, sizeof value));
  CHECK(cudaMemset(memory, 0, sizeof value));
  launch_ticks(10);
  CHECK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
  CHECK(cudaDeviceSynchronize());
  flush(true);

  const auto runtime_calls = delivered_as<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME);
  const auto driver_calls = delivered_as<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_DRIVER);
  for (const auto* inner : driver_calls) {
    const char* name = "unknown";
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, inner->cbid, &name);
    for (const auto* outer : runtime_calls) {
      if (outer->correlationId == inner->correlationId) {
        say("same_id", name);
      } else if (outer->start <= inner->start && inner->end <= outer->end) {
        say("own_id", name);
      }
    }
  }
  int64_t joined = 0;
  for (const auto* kernel : delivered_as<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    for (const auto* call : runtime_calls)
      joined += call->correlationId == kernel->correlationId ? 1 : 0;
  }
  say("runtime_calls", std::ssize(runtime_calls));
  say("driver_calls", std::ssize(driver_calls));
  say("kernels_with_a_runtime_call", joined);
  uint32_t version = 0;
  CHECK(cuptiGetVersion(&version));
  say("cupti_version", version);
  save_buffers();
}
