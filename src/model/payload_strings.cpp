#include "model/payload_strings.h"

#include <fmt/format.h>

#include "base/text/text.h"

namespace gpuprof {
namespace {

/// It cannot occur within a JSON string, where its quotes would be escaped.
constexpr std::string_view kReferenceStart = R"({"$string":)";

}  // namespace

void append_string_reference(std::string& json, StringId id) {
  json += fmt::format("{}{}}}", kReferenceStart, index_of(id));
}

bool has_string_references(std::string_view json) { return contains(json, kReferenceStart); }

std::string replace_string_references(std::string_view json,
                                      const std::function<void(std::string&, int64_t)>& append) {
  std::string out;
  for (size_t at = 0; (at = json.find(kReferenceStart)) != std::string_view::npos;) {
    out += json.substr(0, at);
    json.remove_prefix(at + kReferenceStart.size());
    const size_t end = std::min(json.find_first_not_of("0123456789"), json.size());
    const std::optional<int64_t> id = parse_integer(json.substr(0, end));
    if (id && json.substr(end).starts_with('}')) {
      append(out, *id);
      json.remove_prefix(end + 1);
    } else {
      out += kReferenceStart;
    }
  }
  return out += json;
}

void for_each_string_reference(std::string_view json, const std::function<void(StringId)>& visit) {
  if (!has_string_references(json)) return;
  replace_string_references(json,
                            [&](std::string& /*out*/, int64_t id) { visit(id_at<StringId>(id)); });
}

}  // namespace gpuprof
