#include "storage/import/kineto/kineto_repair.h"

#include "base/json/json_cursor.h"
#include "base/text/text.h"

namespace gpuprof::storage {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

/// Takes `wanted` off the end, and any space around it.
bool take_last(std::string_view& text, char wanted) {
  const size_t last = text.find_last_not_of(kJsonSpace);
  if (last == std::string_view::npos || text[last] != wanted) return false;
  text = text.substr(0, last);
  return true;
}

std::string_view after_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kJsonSpace), text.size()));
}

/// What follows the value that `text` starts with, or nothing if that is not valid.
std::optional<std::string_view> after_value(std::string_view text) {
  try {
    JsonCursor json(text);
    json.skip();
    return trim(text.substr(json.position() - text.data()));
  } catch (const JsonCursor::Incomplete&) {
    return std::nullopt;
  } catch (const JsonCursor::Malformed&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<size_t> find_next_event(std::string_view text) {
  for (size_t at = text.find_first_not_of(", \t\r\n");
       at != std::string_view::npos && (at = text.find('{', at + 1)) != std::string_view::npos;) {
    const std::string_view start = after_space(text.substr(at + 1));
    const auto starts = [start](std::string_view key) { return start.starts_with(key); };
    // Arguments may hold objects with the other keys.
    constexpr std::array kKeys = {"\"name\"", "\"cat\"", "\"args\"", "\"ts\"",
                                  "\"pid\"",  "\"dur\"", "\"id\"",   "\"bp\""};
    std::string_view before = text.substr(0, at);
    if (starts("\"ph\"") ||
        (std::ranges::any_of(kKeys, starts) && take_last(before, ',') && take_last(before, '}')))
      return at;
  }
  return std::nullopt;
}

std::optional<size_t> find_end_of_events(std::string_view text) {
  constexpr int kMostTried = 16;
  int tried = 0;
  for (size_t at = 0;
       tried < kMostTried && (at = text.find(']', at + 1)) != std::string_view::npos;) {
    if (std::string_view before = text.substr(0, at); !take_last(before, '}')) continue;
    ++tried;
    // The rest of the document must follow.
    const std::string_view rest = text.substr(at + 1);
    if (trim(rest).empty() || after_value("{\"\":0 " + std::string(rest)) == "") return at;
  }
  return std::nullopt;
}

std::optional<size_t> find_next_member(std::string_view text) {
  size_t first = std::string_view::npos;
  const size_t own_key = std::min(text.find_first_not_of(", \t\r\n"), text.size());
  for (const char* key : {"\"traceEvents\"", "\"deviceProperties\"", "\"distributedInfo\"",
                          "\"baseTimeNanoseconds\""})
    first = std::min(first, text.substr(0, first).find(key, own_key + 1));
  return first == std::string_view::npos ? std::nullopt : std::optional(first);
}

std::optional<std::string> with_decimal_points(std::string_view event) {
  std::string text(event.substr(std::min(event.find('{'), event.size())));
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (is_quoted && text[at] == '\\')
      ++at;
    else if (text[at] == '"')
      is_quoted = !is_quoted;
    else if (!is_quoted && text[at] == ':') {
      // In a list, a comma parts two numbers. After a member's value, only a key can follow one.
      const size_t end = text.find_first_not_of("-0123456789 ", at + 1);
      if (end < text.size() - 1 && text[end] == ',' && is_digit(text[end + 1])) text[end] = '.';
    }
  }
  const std::optional<std::string_view> rest = after_value(text);
  return rest == "" || rest == "," ? std::optional(text) : std::nullopt;
}

}  // namespace gpuprof::storage
