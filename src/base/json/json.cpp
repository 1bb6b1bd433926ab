#include "base/json/json.h"

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text/text.h"

namespace gpuprof {
namespace {

/// Json copies itself by recursion.
constexpr int kDeepestJson = 64;

void append_json(std::string& out, const Json& json, size_t spread_depth, size_t depth) {
  if (json.is_string()) return append_json_string(out, json.get_ref<const std::string&>());
  if (json.is_number_integer()) return append_integer(out, json.get<int64_t>());
  if (json.is_number() && std::isfinite(json.get<double>())) {
    out += fmt::format("{}", json.get<double>());
  } else if (json.is_primitive()) {
    out += !json.is_boolean() ? "null" : json.get<bool>() ? "true" : "false";
  } else {
    const std::string space = spread_depth > 0 ? " " : "";
    const std::string indent = depth < spread_depth ? "\n" + std::string(2 * depth + 2, ' ') : "";
    out += json.is_object() ? '{' : '[';
    for (auto item = json.begin(); item != json.end(); ++item) {
      out += item == json.begin() ? indent : "," + (indent.empty() ? space : indent);
      if (json.is_object()) {
        append_json_string(out, item.key());
        out += ":" + space;
      }
      append_json(out, *item, spread_depth, depth + 1);
    }
    if (!json.empty()) out.append(indent, 0, 2 * depth + 1);
    out += json.is_object() ? '}' : ']';
  }
}

/// Rewrites the first value of `text` as standard JSON. It stops early if `depth` passes the limit.
std::string to_strict_json(std::string_view text, int& depth) {
  std::string json;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepestJson; ++at) {
    const char c = text[at];
    if (is_in_string && c == '\\') {
      const bool is_escape = contains("\"\\/bfnrtu", text.substr(at + 1, 1));
      json.append(1, c).append(is_escape ? text.substr(++at, 1) : "\\");
    } else if (is_in_string || c == '"') {
      json += static_cast<uint8_t>(c) < 0x20 ? fmt::format("\\u{:04x}", int{c}) : std::string(1, c);
      if (c == '"') is_in_string = !is_in_string;
    } else if (!contains("[]{},: \t\r\n", {&c, 1})) {
      const std::string_view word = text.substr(at, text.find_first_of("\"[]{},: \t\r\n", at) - at);
      double number = NAN;
      std::from_chars(word.begin(), word.end(), number);
      json += std::isfinite(number) || word == "true" || word == "false" ? word : "null";
      at += word.size() - 1;
    } else if (c == ']' || c == '}') {
      if (const size_t last = json.find_last_not_of(" \t\r\n"); depth > 0 && json[last] == ',')
        json[last] = ' ';
      json += c;
      if (--depth <= 0) break;
    } else {
      json += c;
      if (c == '[' || c == '{') ++depth;
    }
  }
  return json;
}

}  // namespace

std::string json_text(const Json& json, size_t spread_depth) {
  std::string out;
  append_json(out, json, spread_depth, 0);
  return out;
}

Json parse_json(std::string_view text, std::string_view name) {
  int depth = 0;
  const std::string json = to_strict_json(repair_utf8(text), depth);
  try {
    return Json::parse(json);
  } catch (const Json::parse_error& error) {
    const bool is_at_end = error.byte > json.size();
    const auto line =
        1 + std::count(json.data(), json.data() + std::min(error.byte - 1, json.size()), '\n');
    if (!is_at_end) fail("{}, line {}: unexpected character", name, line);
    if (depth <= kDeepestJson) fail("{} is cut off", name);
    fail("{}, line {}: values nested more than {} deep, which is the limit", name, line,
         kDeepestJson);
  }
}

}  // namespace gpuprof
