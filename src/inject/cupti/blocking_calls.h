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

  /// Whether it needs the callbacks of this call.
  bool watches(CUpti_CallbackDomain domain, CUpti_CallbackId id) const;
  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

 private:
  struct Entry {
    bool can_block = false;
    /// Defined on first use. Threads that race define it twice, which does no harm.
    std::atomic<uint32_t> name = 0;
  };

  const ActivityDecoder& decoder_;
  std::vector<Entry> runtime_;
  std::vector<Entry> driver_;
};

}  // namespace gpuprof::collector
