#include "model/names.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/text/text.h"

#ifdef GPUPROF_HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#else
#include <cxxabi.h>
#endif

namespace gpuprof {
namespace {

bool opens(char c) { return c == '(' || c == '<' || c == '[' || c == '{'; }
bool closes(char c) { return c == ')' || c == '>' || c == ']' || c == '}'; }

/// Where the bracket opens that the last character closes.
size_t last_group_start(std::string_view text) {
  const char close = text.back();
  const char open = close == ')' ? '(' : '<';
  int depth = 0;
  int parentheses = 0;
  for (size_t at = text.size(); at-- > 0;) {
    // Within parentheses, < and > may be operators.
    if (close == '>') parentheses += (text[at] == ')' ? 1 : 0) - (text[at] == '(' ? 1 : 0);
    if (parentheses > 0) continue;
    if (text[at] == close) ++depth;
    if (text[at] == open && --depth == 0) return at;
  }
  return std::string_view::npos;
}

std::string_view without_last_group(std::string_view text, char close) {
  if (!text.ends_with(close)) return text;
  const size_t start = last_group_start(text);
  return start == std::string_view::npos || start == 0 ? text : text.substr(0, start);
}

std::string_view without_return_type(std::string_view text) {
  return text.starts_with("void ") ? text.substr(5) : text;
}

std::string without_anonymous_namespaces(std::string_view text) {
  std::string out(text);
  for (const std::string_view marker : {"(anonymous namespace)::", "<unnamed>::"}) {
    for (size_t at = 0; (at = out.find(marker, at)) != std::string::npos;)
      out.erase(at, marker.size());
  }
  return out;
}

std::string without_namespaces(std::string_view text) {
  std::string out;
  const auto in_word = [&] { return !out.empty() && is_identifier_character(out.back()); };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at, 2) == "::" && in_word()) {
      while (in_word()) out.pop_back();
      ++at;
    } else {
      out += text[at];
    }
  }
  return out;
}

/// Replaces what lies more than `levels` brackets deep with an ellipsis.
std::string collapse_brackets(std::string_view text, int levels) {
  std::string out;
  int depth = 0;
  for (const char c : text) {
    if (closes(c) && depth > 0) --depth;
    if (depth <= levels) out += c;
    if (opens(c) && ++depth == levels + 1) out += "…";
  }
  return out;
}

/// nsys spells the template argument 4 as "(int)4".
std::string without_casts(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(') {
      const size_t close = text.find_first_of("()", at + 1);
      if (close != std::string_view::npos && close + 1 < text.size() && is_digit(text[close + 1])) {
        at = close;
        continue;
      }
    }
    out += text[at];
  }
  return out;
}

}  // namespace

std::string demangle(std::string_view name) {
  // The demangler's stack grows with the name.
  constexpr size_t kLongestName = 16384;
  std::string mangled(name);
  if (!name.starts_with("_Z") || name.size() > kLongestName) return mangled;
#ifdef GPUPROF_HAVE_LIBIBERTY
  // The C++ runtime's demangler refuses names over 1,024 bytes, which CUTLASS kernels have.
  char* plain = cplus_demangle_v3(mangled.c_str(), DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
#else
  char* plain = abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr);
#endif
  const std::unique_ptr<char, decltype(&std::free)> owner(plain, &std::free);
  return plain != nullptr ? plain : mangled;
}

std::string_view kernel_base_name(std::string_view demangled) {
  const std::string_view name = without_last_group(without_last_group(demangled, ')'), '>');
  if (name.size() == demangled.size() && !contains(name, "::")) return demangled;
  const size_t qualifier = name.find_last_of(": ");
  const std::string_view base =
      name.substr(qualifier == std::string_view::npos ? 0 : qualifier + 1);
  return base.empty() ? demangled : base;
}

std::string shorten_signature(std::string_view demangled, size_t width) {
  const auto fits = [width](const std::string& text) { return display_width(text) <= width; };
  std::string name = without_casts(
      without_anonymous_namespaces(without_return_type(without_last_group(demangled, ')'))));
  if (fits(name)) return name;
  name = without_namespaces(name);
  // The first levels tell one instance of a template from another; below them it is mostly noise.
  constexpr int kMostLevels = 4;
  for (int levels = kMostLevels; levels >= 1; --levels) {
    std::string collapsed = collapse_brackets(name, levels);
    if (fits(collapsed)) return collapsed;
  }
  return clip_to_width(collapse_brackets(name, 1), width);
}

std::string fold_pytorch_ids(std::string_view name) {
  std::string out(name);
  for (const std::string_view marker : {", seq = ", ", op_id = "}) {
    const size_t at = out.find(marker);
    if (at == std::string::npos) continue;
    size_t end = at + marker.size();
    while (end < out.size() && is_digit(out[end])) ++end;
    if (end > at + marker.size()) out.erase(at, end - at);
  }
  return out;
}

std::string fold_numbers(std::string_view name) {
  std::string out;
  for (size_t at = 0; at < name.size();) {
    if (!is_digit(name[at])) {
      out += name[at++];
      continue;
    }
    const size_t end = std::find_if_not(name.begin() + at, name.end(), is_digit) - name.begin();
    const bool in_word =
        (at > 0 && is_letter(name[at - 1])) || (end < name.size() && is_letter(name[end]));
    if (in_word) {
      out += name.substr(at, end - at);
    } else if (!out.ends_with('#')) {
      out += '#';
    }
    at = end;
  }
  return out;
}

std::vector<std::string> words_of_name(std::string_view name) {
  const auto is_capital = [name](size_t at) {
    return at < name.size() && name[at] >= 'A' && name[at] <= 'Z';
  };
  std::vector<std::string> words;
  for (size_t at = 0; at < name.size(); ++at) {
    if (!is_letter(name[at])) continue;
    // The last of several capitals starts a word too, as in "APIKey".
    const bool is_before_small =
        at + 1 < name.size() && is_letter(name[at + 1]) && !is_capital(at + 1);
    if (at == 0 || !is_letter(name[at - 1]) ||
        (is_capital(at) && (!is_capital(at - 1) || is_before_small)))
      words.emplace_back();
    words.back() += name[at];
  }
  for (std::string& word : words) word = to_lower(word);
  return words;
}

bool is_communication_kernel(std::string_view name) {
  const std::string_view base = kernel_base_name(name);
  return base.starts_with("nccl") || base.starts_with("rccl");
}

}  // namespace gpuprof
