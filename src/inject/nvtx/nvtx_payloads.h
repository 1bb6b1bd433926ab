#pragma once

#include <nvtx3/nvToolsExtPayload.h>

#include <span>
#include <string>

#include "inject/nvtx/nvtx_names.h"

namespace gpuprof::collector {

using Payloads = std::span<const nvtxPayloadData_t>;

/// Both give the schema's id, or zero if it cannot be used.
uint64_t register_schema(Domain domain, const nvtxPayloadSchemaAttr_t* attributes);
uint64_t register_enum(Domain domain, const nvtxPayloadEnumAttr_t* attributes);

/// Copies payloads in the form that inject/spool/records.h describes. They are decoded outside the
/// target.
void append_payloads(std::string& out, Domain domain, Payloads payloads);

}  // namespace gpuprof::collector
