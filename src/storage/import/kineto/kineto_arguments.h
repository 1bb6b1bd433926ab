#pragma once

#include <string>

#include "base/containers/string_pool.h"

namespace gpuprof::storage {

/// Turns what an operator's arguments say of it, such as shapes and types, into its range's
/// payload.
class OperatorArguments {
 public:
  void clear() { members_.clear(); }
  /// Both are as the file has them. Calls that are alike share one payload.
  void add(std::string_view key, std::string_view value) { members_.emplace_back(key, value); }

  /// A valid JSON object in `strings`, or the empty string.
  StringId payload(StringPool& strings);

 private:
  std::vector<std::pair<std::string_view, std::string_view>> members_;
  std::string text_;
  StringPool seen_;
  DenseMap<StringId, StringId> payloads_;
};

}  // namespace gpuprof::storage
