#pragma once

// Whole JSON documents. Streams of events use JsonCursor and append_json_string(), which build no
// tree. This header is slow to compile, so other headers take nlohmann/json_fwd.hpp instead.

#include <nlohmann/json.hpp>
#include <optional>

#include "base/text/units.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    if (value) json = *value;
  }
};

template <>
struct nlohmann::adl_serializer<gpuprof::Nanos> {
  static void to_json(ordered_json& json, gpuprof::Nanos time) { json = time.count(); }
};

namespace gpuprof {

using Json = nlohmann::ordered_json;

/// An array of `convert(item)` for each item.
Json json_array(const auto& items, auto convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

/// Members and elements down to `spread_depth` levels get a line each. Unlike dump(), this spells
/// names and numbers as the tables do, and takes bytes that are not UTF-8.
std::string json_text(const Json& json, size_t spread_depth = 0);

/// Also takes what trtexec and people write: raw control characters, unknown escapes, bytes that
/// are not UTF-8, a last comma, and words such as nan, which become null. Errors begin with `name`.
Json parse_json(std::string_view text, std::string_view name);

}  // namespace gpuprof
