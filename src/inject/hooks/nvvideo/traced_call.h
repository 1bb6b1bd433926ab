#pragma once

#include "inject/hooks/shared/interposer.h"

namespace gpuprof::hooks {

/// A call into NVDEC or nvJPEG, or the one that hands out NVENC's functions.
class TracedCall {
 public:
  enum class Role : uint8_t { kDecoder, kJpeg, kCreateEncoderTable };
  /// It is an error in all three libraries.
  static constexpr Word kNoLibrary = 1;

  TracedCall(HookedFunction<Role>& function, void* /*real*/, const Arguments& arguments)
      : function_(function), first_argument_(arguments[0]) {}

  Word finish(Word result);

 private:
  HookedFunction<Role>& function_;
  Word first_argument_;
  /// Zero if gpuprof is not recording this process.
  Nanos start_{collector::gpuprof_attach() ? collector::gpuprof_event_time() : 0};
};

/// Puts wrappers in place of the functions in a NV_ENCODE_API_FUNCTION_LIST.
void wrap_encoder_table(void* table);

}  // namespace gpuprof::hooks
