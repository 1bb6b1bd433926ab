#pragma once

#include "model/trace.h"

namespace gpuprof::analysis {

using FirstPayloadUses = DenseMap<StringId, Range>;

/// For each string that payloads refer to, the earliest range or mark that does.
FirstPayloadUses find_first_payload_uses(const Trace& trace);

}  // namespace gpuprof::analysis
