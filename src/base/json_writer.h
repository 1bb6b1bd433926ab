#pragma once

#include <fmt/format.h>

#include <cmath>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace gpuprof {

/// Appends JSON to a string, and sees to the commas.
///
///   json.object([&] { json.member("id", 7); json.key("names").values(names); });
class JsonWriter {
 public:
  /// Members and elements down to `spread_depth` levels get a line each.
  explicit JsonWriter(std::string& out, size_t spread_depth = 0)
      : out_(out), spread_depth_(spread_depth) {}

  JsonWriter& key(std::string_view name) {
    append_json_string(next(), name);
    out_ += spread_depth_ > 0 ? ": " : ":";
    follows_key_ = true;
    return *this;
  }
  template <class T>
  void member(std::string_view name, const T& content) {
    key(name).value(content);
  }

  void value(std::nullopt_t /*null*/) { raw("null"); }
  void value(std::string_view text) { append_json_string(next(), text); }
  void value(std::same_as<bool> auto truth) { raw(truth ? "true" : "false"); }
  template <std::integral T>
  requires(!std::same_as<T, bool>) void value(T number) {
    append_integer(next(), static_cast<int64_t>(number));
  }
  void value(Nanos time) { value(time.count()); }
  void value(double number) { raw(std::isfinite(number) ? fmt::format("{}", number) : "null"); }
  template <class T>
  void value(const std::optional<T>& content) {
    content ? value(*content) : value(std::nullopt);
  }
  /// Text that is JSON already.
  void raw(std::string_view json) { next() += json; }

  void object(std::invocable auto write_members) { nest('{', '}', write_members); }
  void array(std::invocable auto write_elements) { nest('[', ']', write_elements); }
  /// An array of plain values.
  void values(const auto& items) {
    array([&] {
      for (const auto& item : items) value(item);
    });
  }
  /// An array with an object for each item.
  void objects(const auto& items, auto write_members) {
    array([&] {
      for (const auto& item : items) object([&] { write_members(item); });
    });
  }

 private:
  std::string& next() {
    if (std::exchange(follows_key_, false)) return out_;
    const bool is_first = std::exchange(is_first_, false);
    if (!is_first) out_ += ',';
    if (depth_ > 0 && depth_ <= spread_depth_) return break_line();
    return is_first || spread_depth_ == 0 ? out_ : out_ += ' ';
  }
  std::string& break_line() { return out_.append(1, '\n').append(2 * depth_, ' '); }

  void nest(char open, char close, auto& write_content) {
    next() += open;
    ++depth_;
    is_first_ = true;
    write_content();
    if (depth_-- <= spread_depth_ && !is_first_) break_line();
    is_first_ = false;
    out_ += close;
  }

  std::string& out_;
  size_t spread_depth_;
  size_t depth_ = 0;
  bool is_first_ = true;
  bool follows_key_ = false;
};

}  // namespace gpuprof
