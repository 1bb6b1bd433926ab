#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/drain/catalog.h"

namespace gpuprof::record {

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
