// A second CUPTI client in the program. Like torch.profiler, it does not subscribe.

#include <cstdlib>

#include "cupti_state.h"

namespace cupti_double {
namespace {

std::atomic<size_t> kernels_received = 0;
std::atomic<int> buffers_out = 0;
std::atomic<bool> is_client_destroyed = false;

constexpr size_t kClientBufferSize = size_t{4} << 20;

void lend_client_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kClientBufferSize));
  *size = kClientBufferSize;
  *most_records = 0;
  ++buffers_out;
}

void take_client_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t size,
                        size_t used) {
  require(!is_client_destroyed || state().is_torn_down,
          "a flush at exit ran the callback of a client that was destroyed");
  if (size != kClientBufferSize) return;
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
    kernels_received += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 1 : 0;
  std::free(buffer);
  --buffers_out;
}

}  // namespace

void start_other_client(bool replaces_clock) {
  const std::lock_guard lock(state().mutex);
  state().request = lend_client_buffer;
  state().complete = take_client_buffer;
  // A cycle counter, as far as any other client can tell.
  if (replaces_clock) state().clock = [] { return uint64_t{1} << 60; };
  std::atexit([] { is_client_destroyed = true; });
}

size_t stop_other_client() {
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
        CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER})
    set_enabled(kind, false);
  // As torch.profiler does, it takes having no buffer out to mean that nothing was recorded.
  if (buffers_out == 0) return 0;
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return kernels_received;
}

}  // namespace cupti_double
