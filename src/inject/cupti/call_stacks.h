#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "inject/cupti/call_table.h"

namespace gpuprof::collector {

/// Copies the stack of each long CUDA call into the spool. gpuprof unwinds it, since unwinding here
/// would be slower, and could crash on generated code.
class CallStackCopier {
 public:
  CallStackCopier(const CuptiLibrary& cupti, Process& process);

  static bool is_wanted();

  /// The calls whose callbacks it needs.
  std::vector<CUpti_CallbackId> ids(CUpti_CallbackDomain domain) const;

  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

 private:
  /// By callback id. Negative for a call that never gets a stack.
  using Thresholds = std::vector<int64_t>;

  static Thresholds read_thresholds(const CuptiLibrary& cupti, CUpti_CallbackDomain domain);
  void copy_stack(uint32_t correlation, Interval time);
  void define_code_if_changed();

  Process& process_;
  const Thresholds runtime_;
  const Thresholds driver_;
  /// The loader's count of the libraries that it has loaded, when the code was last listed.
  std::atomic<uint64_t> loads_listed_ = 0;
};

}  // namespace gpuprof::collector
