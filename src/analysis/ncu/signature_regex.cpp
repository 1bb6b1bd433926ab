#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/ncu/ncu_command.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

std::string regex_literal(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (contains(R"(\^$.|?*+()[]{})", {&c, 1})) out += '\\';
    out += c;
  }
  return out;
}

class SignatureTranslator {
 public:
  SignatureTranslator(std::string_view name, bool is_overloaded)
      : rest_(name), is_overloaded_(is_overloaded) {}

  std::string translate() {
    const std::string_view name = rest_;
    const std::string out = list('\0');
    if (is_unbalanced_ || !rest_.empty()) return "^" + regex_literal(name) + "$";
    return "^" + out + (is_cut_short_ ? "" : "$");
  }

 private:
  static constexpr int kMaxDepth = 64;
  static constexpr size_t kLongestRepeated = 100;

  bool accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string_view take_while(bool (*belongs)(char)) {
    const std::string_view taken =
        rest_.substr(0, std::ranges::find_if_not(rest_, belongs) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// One that follows a type. That of a member function stays in its place.
  std::string_view take_qualifier() {
    for (const std::string_view word : {" const volatile", " const", " volatile"}) {
      if (!rest_.starts_with(word)) continue;
      const std::string_view after = rest_.substr(word.size());
      if (after.starts_with("::") || (!after.empty() && is_identifier_character(after.front())))
        continue;
      rest_ = after;
      return word.substr(1);
    }
    return {};
  }

  /// The items between commas, up to `close`, which is taken too.
  std::string list(char close) {
    ++depth_;
    std::string out = item(close);
    while (accept(",")) {
      accept(" ");
      out += ", ?" + item(close);
    }
    is_unbalanced_ |= close != '\0' && !accept({&close, 1});
    --depth_;
    return out;
  }

  std::string item(char close) {
    std::string out;
    bool follows_template = false;
    bool has_return_type = depth_ == 1;
    while (!rest_.empty() && rest_.front() != ',' && rest_.front() != close) {
      const bool was_template = std::exchange(follows_template, false);
      if (accept("(anonymous namespace)") || accept("<unnamed>")) {
        out += "[(<][a-z ]+[)>]";
      } else if (depth_ < kMaxDepth && accept("<")) {
        out += "<" + list('>') + " ?>";
        follows_template = true;
      } else if (depth_ < kMaxDepth && accept("(")) {
        // Within a name, only NVIDIA gives a template function's return type.
        if (was_template && !std::exchange(has_return_type, true)) out.insert(0, R"((\w+ )?)");
        out += parentheses(out.empty(), was_template);
      } else if (const std::string_view qualifier = take_qualifier(); !qualifier.empty()) {
        // NVIDIA puts it first. Writing every type twice would double at each level of templates.
        out = out.size() > kLongestRepeated ? fmt::format("({1} )?{0}( {1})?", out, qualifier)
                                            : fmt::format("({1} {0}|{0} {1})", out, qualifier);
      } else {
        out += token(out.empty());
      }
    }
    return out;
  }

  /// After the opening one. They hold a cast, or a function's parameters.
  std::string parentheses(bool is_cast, bool is_of_template) {
    const bool is_of_plain_kernel = depth_ == 1 && !is_of_template;
    const std::string inside = list(')');
    is_cut_short_ = depth_ == 1 && is_of_template && !is_overloaded_ && rest_.empty();
    if (is_cut_short_) return R"(\()";
    if (is_cast || is_of_plain_kernel || inside.empty()) return fmt::format(R"(\({}\))", inside);
    // NVIDIA writes T1, T2 and so on for a template's arguments.
    return fmt::format(R"(\(({}|[^()]*T\d[^()]*)\))", inside);
  }

  std::string token(bool is_first) {
    if (accept("{lambda")) return R"([{\[]lambda)";
    if (rest_.size() > 1 && rest_.front() == '#' && is_digit(rest_[1])) {
      accept("#");
      const std::string_view number = take_while(is_digit);
      accept("}");
      return fmt::format(R"((#{0}\}}| \(instance {0}\)\]))", number);
    }
    if (accept("operator()")) return R"(operator ?\(\))";
    if (rest_.starts_with(" >") && accept(" ")) return "";
    const bool is_number = is_digit(rest_.front()) || rest_.starts_with('-');
    if (is_first && is_number && depth_ > 1) {
      const std::string_view sign = accept("-") ? "-" : "";
      const std::string_view digits = take_while(is_digit);
      const std::string_view suffix = take_while(is_identifier_character);
      return fmt::format(R"((\([a-z ]+\))?{}{}{})", sign, digits,
                         suffix.empty() ? "" : fmt::format("({})?", suffix));
    }
    const std::string_view word = take_while(is_identifier_character);
    if (word == "true") return R"((true|(\(bool\))?1))";
    if (word == "false") return R"((false|(\(bool\))?0))";
    if (!word.empty()) return std::string(word);
    const std::string_view sign = rest_.substr(0, 1);
    rest_.remove_prefix(1);
    return (contains("*&", sign) ? " ?" : "") + regex_literal(sign);
  }

  std::string_view rest_;
  bool is_overloaded_;
  bool is_cut_short_ = false;
  bool is_unbalanced_ = false;
  int depth_ = 0;
};

}  // namespace

std::string signature_regex(std::string_view demangled, bool is_overloaded) {
  return SignatureTranslator(demangled, is_overloaded).translate();
}

}  // namespace gpuprof::analysis
