#pragma once

#include "inject/cupti/activity_decoder.h"

namespace gpuprof::collector {

/// Shows gpuprof the CUDA call in which a thread may be waiting for the GPU. CUPTI makes a call's
/// record only when it returns, so one that outlasts the process or a window would leave none.
void track_blocking_call(const ActivityDecoder& decoder, CUpti_CallbackDomain domain,
                         CUpti_CallbackId id, const CUpti_CallbackData& call);

}  // namespace gpuprof::collector
