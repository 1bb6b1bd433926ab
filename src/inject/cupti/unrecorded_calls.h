// The CUDA calls of which CUPTI gives no record, and which only its callbacks show.
#pragma once

#include "inject/cupti/activity_buffers.h"

namespace gpuprof::collector {

/// Records the CUDA calls of exit handlers and static destructors that run after the last flush.
/// CUPTI may be torn down by then and is not safe to call, so their callbacks are all there is.
class LateCalls {
 public:
  LateCalls(ActivityBuffers& buffers, Process& process) : buffers_(buffers), process_(process) {}

  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

  /// Only the first report is kept.
  void report_loss(std::string_view message);

 private:
  ActivityBuffers& buffers_;
  Process& process_;
  std::atomic<bool> has_reported_ = false;
};

/// Shows gpuprof the CUDA call in which a thread may be waiting for the GPU. CUPTI makes a call's
/// record only when it returns, so one that outlasts the process or a window would leave none.
void track_blocking_call(const ActivityDecoder& decoder, CUpti_CallbackDomain domain,
                         CUpti_CallbackId id, const CUpti_CallbackData& call);

}  // namespace gpuprof::collector
