
#include <algorithm>

#include "base/text/text.h"
#include "model/secrets/secrets.h"

namespace gpuprof {
namespace {

using Secrets = std::vector<std::string_view>;

bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }
bool is_name_character(char c) { return is_identifier_character(c) || c == '-' || c == '.'; }

std::string_view up_to_any(std::string_view text, std::string_view ends) {
  return text.substr(0, text.find_first_of(ends));
}

void skip_any(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// `rest` is what follows "://".
void find_in_authority(std::string_view scheme, std::string_view rest, Secrets& found) {
  constexpr size_t kShortestToken = 20;
  rest = up_to_any(rest, " \t\r\n\"");
  const std::string_view authority = up_to_any(rest, "/?#");
  size_t user_size = authority.rfind('@');
  // People leave a / or # in a password unescaped. Digits after the colon are a port, though.
  if (const size_t colon = authority.find(':');
      user_size == std::string_view::npos && colon != std::string_view::npos &&
      !authority.starts_with('[') && !contains(authority.substr(0, colon + 2), "$") &&
      !parse_integer(up_to_any(authority.substr(colon + 1), ",;'")))
    user_size = rest.find('@');
  if (user_size == std::string_view::npos || rest.substr(user_size).starts_with("@sha256:")) return;
  const std::string_view user = up_to_any(rest.substr(0, user_size), ":");
  const std::string_view password =
      rest.substr(0, user_size).substr(std::min(user.size() + 1, user_size));
  found.push_back(password);
  const bool has_no_password = password.empty() || password == "x-oauth-basic";
  if (user.size() >= kShortestToken || (has_no_password && contains(to_lower(scheme), "http")))
    found.push_back(user);
}

void find_in_authorities(std::string_view text, Secrets& found) {
  constexpr std::string_view kMark = "://";
  for (size_t at = text.find(kMark); at != std::string_view::npos;) {
    const size_t begin = at + kMark.size();
    const size_t next = text.find(kMark, begin);
    find_in_authority(trailing_name(text.substr(0, at)), text.substr(begin, next - begin), found);
    at = next;
  }
}

/// Takes a string in quotes off the front of `rest`, and gives what is between them.
std::string_view take_quoted(std::string_view& rest) {
  size_t end = 1;
  while (end < rest.size() && rest[end] != rest.front()) end += rest[end] == '\\' ? 2 : 1;
  const std::string_view content = rest.substr(1, end - 1);
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return content;
}

/// `rest` starts at the quote that closes a secret's name, in JSON or in Python's spelling of it.
void take_member_value(std::string_view name, std::string_view& rest, Secrets& found) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::string_view value = rest.substr(1);
  skip_any(value, kSpace);
  // An option's value is the next element of a list.
  if (!value.starts_with(name.starts_with('-') ? ',' : ':')) return;
  value.remove_prefix(1);
  skip_any(value, kSpace);
  const bool is_list = value.starts_with('[');
  if (is_list) skip_any(value, "[ \t\r\n");
  if (!value.empty() && is_digit(value.front())) found.push_back(leading_name(value));
  while (value.starts_with(rest.front())) {
    const std::string_view content = take_quoted(value);
    if (!name.starts_with('-') || !content.starts_with('-')) found.push_back(content);
    if (!is_list) break;
    skip_any(value, ", \t\r\n");
  }
  rest = value;
}

bool is_signature_name(std::string_view name) {
  const std::string lower = to_lower(name);
  return lower == "sig" || lower.ends_with("signature");
}

/// Hugging Face's, GitHub's, OpenAI's and Anthropic's.
bool is_known_token(std::string_view word) {
  constexpr size_t kShortest = 36;
  if (word.size() < kShortest) return false;
  const std::string_view prefix = up_to_any(word, "_-");
  if (prefix.size() == word.size()) return false;
  const std::string_view rest = word.substr(prefix.size() + 1);
  if (is_one_of(prefix, {"hf", "ghp", "gho", "ghs", "sk"}) &&
      std::ranges::all_of(rest, is_alphanumeric))
    return true;
  return word.starts_with("github_pat_") || word.starts_with("sk-proj-") ||
         word.starts_with("sk-ant-");
}

}  // namespace

std::string_view leading_name(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_name_character) - text.begin());
}

std::string_view trailing_name(std::string_view text) {
  return text.substr(text.rend() - std::find_if_not(text.rbegin(), text.rend(), is_name_character));
}

std::vector<std::string_view> find_embedded_secrets(std::string_view text) {
  Secrets found;
  find_in_authorities(text, found);
  const size_t first_brace = text.find('{');
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view name = leading_name(rest);
    const char before = rest.size() < text.size() ? text[text.size() - rest.size() - 1] : '\0';
    rest.remove_prefix(std::max<size_t>(name.size(), 1));
    if (is_known_token(name)) found.push_back(name);
    if (name.empty() || rest.empty()) continue;
    if ((before == '"' || before == '\'') && rest.front() == before && is_secret_name(name)) {
      take_member_value(name, rest, found);
    } else if ((before == '?' || before == '&' || before == '#') && rest.front() == '=' &&
               (is_secret_name(name) || is_signature_name(name))) {
      found.push_back(up_to_any(rest.substr(1), "&#;|)\\'\" \t\r\n"));
      rest.remove_prefix(1 + found.back().size());
    } else if ((before == '{' || before == ',') && rest.front() == ':' &&
               first_brace < text.size() - rest.size() && is_secret_name(name)) {
      // Hydra's {name:value}, and a shell's ${NAME:-value}.
      const std::string_view value = up_to_any(rest.substr(1), ",{}['\"\\ \t\r\n");
      if (!value.starts_with('?')) found.push_back(value.substr(value.starts_with('-') ? 1 : 0));
      rest.remove_prefix(1 + value.size());
    }
  }
  return found;
}

}  // namespace gpuprof
