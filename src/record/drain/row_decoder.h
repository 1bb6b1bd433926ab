#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/drain/catalog.h"
#include "record/drain/event.h"

namespace gpuprof::record {

/// The name of a range or mark, as far as its record alone tells.
std::string_view nvtx_name(const Catalog& catalog, std::string_view record);

/// Writes the spool's records as rows.
struct RowDecoder {
  /// The row gets `time` in place of the event's own. False if its record is damaged.
  bool write(const ProcessFacts& process, const Event& event, Interval time, uint8_t range_flags);
  /// `push.closing` has the node and the depth.
  bool write_captured_range(const ProcessFacts& process, const Event& push, Nanos time);

  storage::TraceWriter& writer;
  const Catalog& catalog;
  /// The rows so far whose structured payload lacks something.
  uint64_t partial_payloads = 0;
};

/// An event's structured payloads, decoded by the schemas that the program registered.
struct DecodedPayloads {
  /// The members of a JSON object, without its braces.
  std::string members;
  /// From a field flagged as the event's message: its text, which is empty if it is registered.
  std::optional<std::string> message;
  std::optional<StringId> message_id;
  /// Something that the program gave could not be decoded.
  bool is_partial = false;

  void add(const Catalog& catalog, uint32_t domain, std::string_view blobs);
};

}  // namespace gpuprof::record
