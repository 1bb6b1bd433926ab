#pragma once

#include <string>
#include <string_view>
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
  CallTable(const CuptiLibrary& cupti, CUpti_CallbackDomain domain, bool keep_trivial_calls);

  size_t size() const { return calls_.size(); }
  /// CUPTI's own. Null if no function has the id.
  const char* name(CUpti_CallbackId id) const { return calls_.at(id).name; }
  const CudaCallFacts& facts(CUpti_CallbackId id) const {
    return calls_[id < calls_.size() ? id : 0].facts;
  }

  std::vector<CUpti_CallbackId> skipped_ids() const;
  bool is_skipped(CUpti_CallbackId id) const { return id < calls_.size() && calls_[id].is_skipped; }

  /// The id in the spool of the function's name, which is defined on first use.
  uint32_t name_of(CUpti_CallbackId id, Process& process);

 private:
  struct Entry {
    const char* name = nullptr;
    CudaCallFacts facts = {};
    uint32_t string = 0;
    bool is_skipped = false;
  };
  std::vector<Entry> calls_;
};

}  // namespace gpuprof::collector
