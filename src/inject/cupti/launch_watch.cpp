#include "inject/cupti/launch_watch.h"

namespace gpuprof::collector {

LaunchWatch::LaunchWatch(const CallTable& driver_calls) : roles_(driver_calls.size()) {
  for (CUpti_CallbackId id = 0; id < roles_.size(); ++id) {
    const std::string_view name = driver_calls.plain_name(id);
    if (name == "cuLaunchKernel" || name == "cuLaunchKernelEx" ||
        name == "cuLaunchCooperativeKernel") {
      roles_[id] = Role::kKernelLaunch;
    } else if (name == "cuGraphLaunch") {
      roles_[id] = Role::kGraphLaunch;
    } else if (name.starts_with("cuStreamBegin")) {
      roles_[id] = Role::kBeginCapture;
    } else if (name.starts_with("cuStreamEnd")) {
      roles_[id] = Role::kEndCapture;
    }
  }
}

std::vector<CUpti_CallbackId> LaunchWatch::ids() const {
  std::vector<CUpti_CallbackId> wanted;
  for (CUpti_CallbackId id = 0; id < roles_.size(); ++id) {
    if (roles_[id] != Role::kNone) wanted.push_back(id);
  }
  return wanted;
}

bool LaunchWatch::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const Role role = id < roles_.size() ? roles_[id] : Role::kNone;
  if (role == Role::kNone) return false;
  if (call.callbackSite != CUPTI_API_EXIT) {
    if (first_launch_.load(std::memory_order_relaxed) == 0) first_launch_ = call.correlationId;
    return true;
  }
  const uint32_t result = result_of(call);
  if (role == Role::kEndCapture) {
    const bool has_ended = result == CUDA_SUCCESS ||
                           result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                           result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (has_ended && --open_captures_ < 0) has_missed_capture_ = true;
  } else if (result == CUDA_SUCCESS && role == Role::kBeginCapture) {
    ++open_captures_;
  } else if (result == CUDA_SUCCESS) {
    newest_launch_.store(call.correlationId, std::memory_order_relaxed);
    if (role == Role::kKernelLaunch && open_captures_ == 0) ++kernel_count_;
  }
  return true;
}

}  // namespace gpuprof::collector
