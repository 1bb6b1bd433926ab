#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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
    for (const char* at = at_; at != end_; ++at) {
      if (static_cast<uint8_t>(*at) > ' ') return *(at_ = at);
    }
    throw Incomplete{};
  }

  [[gnu::always_inline]] bool accept(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  [[gnu::always_inline]] void expect(char wanted) {
    if (!accept(wanted)) throw Malformed{"unexpected character"};
  }

  /// A string's text with its escapes still in, or a number or word as it is written. An array or
  /// object is skipped, and gives nothing.
  [[gnu::always_inline]] std::string_view scalar() {
    const char first = peek();
    if (first == '"') return ++at_, rest_of_string();
    if (first == '{' || first == '[')
      return apart([](JsonCursor& copy) { return copy.skip(), std::string_view(); });
    const char* const start = at_;
    for (const char* at = start; end_ - at >= kBytes; at += kBytes) {
      const Bytes bytes = load(at);
      const int length = first_set(((bytes < '0') | (bytes > '9')) & (bytes != '.'));
      if (length == kBytes) continue;
      at_ = at + length;
      if (at_ != start && (*at_ == ',' || *at_ == '}'))
        return {start, static_cast<size_t>(at_ - start)};
      break;
    }
    return apart([start](JsonCursor& copy) { return copy.rest_of_word(start); });
  }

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

  /// For an object whose keys are mostly known. `read()` takes a whole member.
  template <class Read>
  [[gnu::always_inline]] void whole_members(Read read) {
    sequence('{', '}', read);
  }

  /// Takes `quoted_key`, which ends with its colon and a space, if the text has just that. The
  /// processor can guess this, while it must wait for the length of a key that it looks for.
  template <size_t Size>
  [[gnu::always_inline]] bool accept_key(const char (&quoted_key)[Size]) {  // NOLINT(*-c-arrays)
    if (end_ - at_ < static_cast<ptrdiff_t>(Size) ||
        __builtin_memcmp(at_, quoted_key, Size - 1) != 0)
      return false;
    at_ += Size - 1;
    return true;
  }

  [[gnu::always_inline]] std::string_view key() {
    expect('"');
    const std::string_view name = rest_of_string();
    expect(':');
    return name;
  }

 private:
  template <class Visit>
  [[gnu::always_inline]] void sequence(char open, char close, Visit visit) {
    if (!accept(open))
      return void(apart([](JsonCursor& copy) { return copy.skip(), std::string_view(); }));
    while (!accept(close)) {
      visit();
      if (peek() != close) expect(',');
    }
  }

  // Most keys and numbers fit in one vector, which the compiler has for every processor.
  static constexpr int kBytes = 16;
  using Bytes [[gnu::vector_size(kBytes)]] = int8_t;

  static Bytes load(const char* at) {
    Bytes bytes;
    std::memcpy(&bytes, at, kBytes);
    return bytes;
  }

  /// The place of the first byte that a comparison has set, or kBytes.
  static int first_set(Bytes marks) {
#ifdef __SSE2__
    return std::countr_zero(
        static_cast<uint32_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(marks)) | 1 << kBytes));
#else
    const auto [low, high] = std::bit_cast<std::array<uint64_t, 2> >(marks);
    return low != 0 ? std::countr_zero(low) / 8 : 8 + std::countr_zero(high) / 8;
#endif
  }

  /// Runs what is not inlined on a copy, so that this cursor can stay in registers.
  [[gnu::always_inline]] std::string_view apart(auto read) {
    JsonCursor copy = *this;
    const std::string_view text = read(copy);
    at_ = copy.at_;
    return text;
  }

  [[gnu::always_inline]] std::string_view rest_of_string() {
    const char* const start = at_;
    for (const char* at = start; end_ - at >= kBytes; at += kBytes) {
      const int length = first_set(load(at) == '"');
      if (length == kBytes) continue;
      // The opening quote comes before an empty string.
      if (at[length - 1] == '\\') break;
      at_ = at + length + 1;
      return {start, static_cast<size_t>(at + length - start)};
    }
    return apart([](JsonCursor& copy) { return copy.rest_of_any_string(); });
  }

  std::string_view rest_of_any_string();
  std::string_view rest_of_word(const char* start);
  void skip_value(int depth);

  const char* at_;
  const char* end_;
};

/// What scalar() gave, with its escapes undone. The result may live in `scratch`.
std::string_view unescape_json(std::string_view raw, std::string& scratch);

}  // namespace gpuprof
