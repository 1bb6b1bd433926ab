#pragma once

#include <atomic>
#include <vector>

#include "inject/cupti/activity_decoder.h"

namespace gpuprof::collector {

/// Shows gpuprof the CUDA call in which a thread may be waiting for the GPU. CUPTI makes a call's
/// record only when it returns, so one that outlasts the process or a window would leave none.
class BlockingCalls {
 public:
  explicit BlockingCalls(const ActivityDecoder& decoder);

  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

 private:
  const ActivityDecoder& decoder_;
  /// By callback id: the name in the spool, or zero. Defined on first use. Threads that race define
  /// it twice, which does no harm.
  std::vector<std::atomic<uint32_t>> runtime_;
  std::vector<std::atomic<uint32_t>> driver_;
};

}  // namespace gpuprof::collector
