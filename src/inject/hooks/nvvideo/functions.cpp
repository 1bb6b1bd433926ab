#include "inject/hooks/nvvideo/traced_call.h"

#define GPUPROF_FUNCTIONS "nvvideo.inc"
#include "inject/hooks/shared/interposed_functions.h"

namespace gpuprof::hooks {

Word TracedCall::finish(Word result) {
  if (start_ == Nanos(0)) return result;
  const VideoCall call{{start_, start_}};
  switch (function_.role) {
    case Role::kDecoder: collector::record_call<kDecoderCall>(function_.name, call); break;
    case Role::kJpeg: collector::record_call<kJpegCall>(function_.name, call); break;
    case Role::kCreateEncoderTable:
      collector::record_call<kEncoderCall>(function_.name, call);
      if (static_cast<int32_t>(result) == 0)
        wrap_encoder_table(std::bit_cast<void*>(first_argument_));
  }
  return result;
}

}  // namespace gpuprof::hooks
