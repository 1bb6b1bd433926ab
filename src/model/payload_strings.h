#pragma once

// A structured payload is JSON. Where it names a long registered string, as each of XLA's ranges
// does, it holds {"$string":ID} in its place, so that the text is stored once. The ID is one of
// StringIds in a file, and a StringId in memory.

#include <functional>
#include <string>
#include <string_view>

#include "base/containers/string_pool.h"

namespace gpuprof {

/// Strings up to this size stay in the JSON.
inline constexpr size_t kLongestInlineString = 128;
inline constexpr std::string_view kStringReferenceKey = "$string";

void append_string_reference(std::string& json, StringId id);

bool has_string_references(std::string_view json);

/// `json` with each reference replaced by what `append(out, id)` writes.
std::string replace_string_references(std::string_view json,
                                      const std::function<void(std::string&, int64_t)>& append);

/// For JSON in memory, whose references are all valid.
void for_each_string_reference(std::string_view json, const std::function<void(StringId)>& visit);

}  // namespace gpuprof
