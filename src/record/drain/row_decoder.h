#pragma once

#include "record/drain/catalog.h"
#include "record/drain/event.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::record {

/// The name of a range or mark, as far as its record alone tells.
std::string_view nvtx_name(const Catalog& catalog, std::string_view record);

/// Writes an event as a row that has the given time. False if its record is damaged.
bool write_event(storage::TraceWriter& writer, const Catalog& catalog, const ProcessFacts& process,
                 const Event& event, Interval time, uint8_t range_flags);

}  // namespace gpuprof::record
