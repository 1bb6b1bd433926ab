#pragma once

#include <atomic>
#include <vector>

#include "inject/cupti/cupti_library.h"
#include "inject/runtime/process.h"

namespace gpuprof::collector {

/// What a call returned, in its exit callback. Zero is success for both the runtime and the driver.
inline uint32_t result_of(const CUpti_CallbackData& call) {
  const auto* result = static_cast<const uint32_t*>(call.functionReturnValue);
  return result != nullptr ? *result : 0;
}

/// The functions of the runtime or of the driver, by CUPTI's callback id.
class CallTable {
 public:
  static constexpr CUpti_CallbackId kIdLimit = 2048;

  CallTable(const CuptiLibrary& cupti, CUpti_CallbackDomain domain, bool keep_trivial_calls);

  const CudaCallFacts& facts(CUpti_CallbackId id) const { return entry(id).facts; }
  bool is_skipped(CUpti_CallbackId id) const { return entry(id).is_skipped; }
  /// False also if no function has the id.
  bool is_recorded(CUpti_CallbackId id) const {
    return entry(id).name != nullptr && !is_skipped(id);
  }

  /// The id in the spool of the function's name, which is defined on first use. Threads that race
  /// define it twice, which does no harm.
  uint32_t name_of(CUpti_CallbackId id, Process& process) const;

 private:
  struct Entry {
    const char* name = nullptr;
    CudaCallFacts facts = {};
    mutable std::atomic<uint32_t> string = 0;
    bool is_skipped = false;
  };
  const Entry& entry(CUpti_CallbackId id) const { return calls_[id < kIdLimit ? id : 0]; }

  std::vector<Entry> calls_;
};

}  // namespace gpuprof::collector
