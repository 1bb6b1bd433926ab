#include "inject/cupti/launch_watch.h"

namespace gpuprof::collector {

bool LaunchWatch::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const CudaCallFacts& facts = calls_.facts(id);
  if (!facts.has(kWatched)) return false;
  if (call.callbackSite != CUPTI_API_EXIT) {
    if (first_launch_.load(std::memory_order_relaxed) == 0) first_launch_ = call.correlationId;
    return true;
  }
  const uint32_t result = result_of(call);
  if (facts.has(kDriverEndsCapture)) {
    const bool has_ended = result == CUDA_SUCCESS ||
                           result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                           result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (has_ended && --open_captures_ < 0) has_missed_capture_ = true;
  } else if (result == CUDA_SUCCESS && facts.has(kDriverBeginsCapture)) {
    ++open_captures_;
  } else if (result == CUDA_SUCCESS) {
    newest_launch_.store(call.correlationId, std::memory_order_relaxed);
    if (facts.has(kDriverLaunchesKernel) && open_captures_ == 0) ++kernel_count_;
  }
  return true;
}

}  // namespace gpuprof::collector
