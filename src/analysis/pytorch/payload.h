#pragma once

#include "base/json/json.h"

namespace gpuprof::analysis {

/// A range's JSON object, without what lies deeper than any of PyTorch's values. An empty object if
/// it is anything else.
inline Json parse_payload(std::string_view text) {
  constexpr int kDeepest = 8;
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth <= kDeepest;
  };
  Json payload = Json::parse(text, is_shallow, false);
  return payload.is_object() ? payload : Json::object();
}

}  // namespace gpuprof::analysis
