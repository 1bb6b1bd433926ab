#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuprof {

/// Reads JSON value by value. The libraries refuse what real traces hold (raw control characters,
/// bytes that are not UTF-8, NaN, a missing end) and round their 19-digit timestamps; this does
/// not.
class JsonCursor {
 public:
  static constexpr int kMaxDepth = 64;

  /// Thrown when the text ends within a value.
  struct Incomplete {};
  struct Malformed {
    const char* problem;
  };

  explicit JsonCursor(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  const char* position() const { return at_; }

  /// The next character that is not white space.
  [[gnu::always_inline]] char peek() {
    while (at_ != end_ && static_cast<uint8_t>(*at_) <= ' ') ++at_;
    if (at_ == end_) throw Incomplete{};
    return *at_;
  }

  bool accept(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  void expect(char wanted) {
    if (!accept(wanted)) throw Malformed{"unexpected character"};
  }

  /// A string's text with its escapes still in, or a number or word as it is written. An array or
  /// object is skipped, and gives nothing.
  std::string_view scalar();

  void skip() { skip_value(0); }

  /// `visit(key)` must read or skip the member's value. Any other kind of value is skipped.
  template <class Visit>
  void members(Visit visit) {
    sequence('{', '}', [&] { visit(key()); });
  }

  template <class Visit>
  void elements(Visit visit) {
    sequence('[', ']', visit);
  }

  std::string_view key() {
    expect('"');
    const std::string_view name = rest_of_string();
    expect(':');
    return name;
  }

 private:
  template <class Visit>
  void sequence(char open, char close, Visit visit) {
    if (!accept(open)) return skip();
    while (!accept(close)) {
      visit();
      if (peek() != close) expect(',');
    }
  }

  std::string_view rest_of_string();
  void skip_value(int depth);

  const char* at_;
  const char* end_;
};

/// What scalar() gave, with its escapes undone. The result may live in `scratch`.
std::string_view unescape_json(std::string_view raw, std::string& scratch);

/// A decimal number times 1000, exactly.
std::optional<int64_t> parse_thousandths(std::string_view number);

}  // namespace gpuprof
