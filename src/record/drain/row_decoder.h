#pragma once

#include "record/drain/catalog.h"
#include "record/drain/event.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::record {

/// The name of a range or mark, as far as its record alone tells.
std::string_view nvtx_name(const Catalog& catalog, std::string_view record);

/// Writes the spool's records as rows.
struct RowDecoder {
  /// The row gets `time` in place of the event's own. False if its record is damaged.
  bool write(const ProcessFacts& process, const Event& event, Interval time, uint8_t range_flags);

  storage::TraceWriter& writer;
  const Catalog& catalog;
  /// The rows so far whose structured payload lacks something.
  uint64_t partial_payloads = 0;
};

}  // namespace gpuprof::record
