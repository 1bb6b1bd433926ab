#include "storage/import/kineto/kineto_arguments.h"

#include "base/json/json.h"
#include "base/json/json_cursor.h"
#include "base/text/text.h"
#include "model/payload_strings.h"

namespace gpuprof::storage {

StringId OperatorArguments::payload(StringPool& strings) {
  if (members_.empty()) return {};
  text_.clear();
  for (const auto& [key, value] : members_) text_.append(key).append(1, '\0').append(value) += '\0';
  return payloads_.get(seen_.intern(text_), [&] {
    std::string json;
    std::string scratch;
    for (const auto& [key, value] : members_) {
      append_json_string(json += json.empty() ? '{' : ',', unescape_json(key, scratch));
      json += ':';
      const Json parsed = Json::parse(value, nullptr, false);
      const std::string compact = parsed.is_discarded() ? "" : parsed.dump();
      // What is not strict JSON, or would pass for a reference to a string, stays as text.
      if (!compact.empty() && !has_string_references(compact)) {
        json += compact;
      } else {
        append_json_string(json, value.starts_with('"')
                                     ? unescape_json(value.substr(1, value.size() - 2), scratch)
                                     : value);
      }
    }
    return strings.intern(json + '}');
  });
}

}  // namespace gpuprof::storage
