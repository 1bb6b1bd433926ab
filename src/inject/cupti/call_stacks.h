#pragma once

#include <atomic>

#include "inject/cupti/activity_decoder.h"

namespace gpuprof::collector {

/// Copies the stack of each long CUDA call into the spool. gpuprof unwinds it, since unwinding here
/// would be slower, and could crash on generated code. It also has its Python stack written.
class CallStackCopier {
 public:
  CallStackCopier(const ActivityDecoder& decoder, Process& process);

  static bool is_wanted();

  /// How long the call must take to get a stack. Negative if it never does.
  int64_t threshold(CUpti_CallbackDomain domain, CUpti_CallbackId id) const;

  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

 private:
  void copy_stack(uint32_t correlation, Interval time);
  void define_code_if_changed();

  const ActivityDecoder& decoder_;
  Process& process_;
  /// The loader's count of the libraries that it has loaded, when the code was last listed.
  std::atomic<uint64_t> loads_listed_ = 0;
};

}  // namespace gpuprof::collector
