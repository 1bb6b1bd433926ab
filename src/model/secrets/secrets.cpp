#include "model/secrets/secrets.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/text/text.h"
#include "model/names/names.h"
#include "model/secrets/script_words.h"

namespace gpuprof {
namespace {

bool ends_with_any(std::string_view word, std::initializer_list<std::string_view> ends) {
  return std::ranges::any_of(ends, [word](std::string_view end) { return word.ends_with(end); });
}

/// Whether word `i` of a name means a secret, among the others.
bool means_secret(const std::vector<std::string>& words, size_t i) {
  const std::string_view word = words[i];
  const std::string_view before = i > 0 ? std::string_view(words[i - 1]) : "";
  const std::string_view after = i + 1 < words.size() ? std::string_view(words[i + 1]) : "";
  // What stands before `end`, as in both db_pass and dbpass.
  const auto owner = [&](std::string_view end) {
    return word == end ? before : word.substr(0, word.size() - end.size());
  };
  if (ends_with_any(word, {"password", "passwords", "passwd", "passphrase", "secret", "secrets",
                           "apikey", "accesskey", "secretkey", "privatekey", "authkey", "sshpass",
                           "credential", "credentials", "authorization", "cookie"}))
    return true;
  if (word.ends_with("pass"))
    return after.empty() &&
           !is_one_of(owner("pass"),
                      {"forward", "backward", "first",    "second", "last",  "one",  "two",
                       "single",  "multi",    "per",      "low",    "high",  "band", "by",
                       "com",     "render",   "compiler", "print",  "start", "num"});
  if (word == "pat")
    return after.empty() && is_one_of(before, {"github", "gh", "gitlab", "git", "azure", "devops"});
  if (word == "keys" || word == "tokens") return is_one_of(before, {"api", "access", "auth"});
  const bool is_key = word.ends_with("key");
  if (!is_key && !word.ends_with("token") && !is_one_of(word, {"auth", "pwd", "jwt", "bearer"}))
    return false;
  if (is_key && (is_one_of(owner("key"),
                           {"mon", "tur", "hot", "input", "output", "prompt", "target", "json"}) ||
                 (after == "value" && !is_one_of(before, {"api", "access", "private"}))))
    return false;
  // Language models have tokens too, and attention, video and tables have keys.
  const auto is_setting = [](std::string_view later) {
    return is_one_of(later, {"len", "length", "size", "count", "dim", "budget", "limit", "type",
                             "frame", "frames", "ids", "padding", "source", "method", "mechanism",
                             "mode", "dropout", "bits"});
  };
  return !is_one_of(is_key ? owner("key") : before,
                    {"max", "min", "num", "per", "no", "eos", "bos", "pad", "unk", "sep", "cls",
                     "mask", "stop", "sort", "text", "label"}) &&
         !is_setting(after) && !is_setting(words.back()) && !(word == "token" && after == "id");
}

/// Notes which characters of one of the command's words are secret.
class Blanks {
 public:
  explicit Blanks(size_t size) : marks_(size, kKept) {}

  /// `part` lies within the word's text. Quotes between its characters stay, and so stay paired.
  void add(const ScriptWord& word, std::string_view part) {
    if (part.empty()) return;
    const auto origins =
        std::span(word.origins).subspan(part.data() - word.text.data(), part.size());
    const uint32_t first = origins.front().begin;
    const bool is_within_another = marks_[first] == kLater;
    for (const ScriptWord::Origin& origin : origins)
      std::fill(marks_.begin() + origin.begin, marks_.begin() + origin.end, kLater);
    if (!is_within_another) marks_[first] = kFirst;
  }

  std::string apply(std::string_view text) const {
    std::string out;
    for (size_t at = 0; at < text.size(); ++at) {
      if (marks_[at] == kKept) out += text[at];
      if (marks_[at] == kFirst) out += kRedacted;
    }
    return out;
  }

 private:
  enum Mark : uint8_t { kKept, kFirst, kLater };
  std::vector<Mark> marks_;
};

/// Finds the secrets in a command's words, or a script's, which it is given in order.
class SecretFinder {
 public:
  explicit SecretFinder(int depth = 0) : depth_(depth) {}

  void read(const ScriptWord& word, Blanks& blanks) {
    const std::string_view text = word.text;
    if (word.starts_command) {
      const bool prints_secret = awaits_output_ && is_one_of(text, {"echo", "printf"});
      *this = SecretFinder(depth_);
      prints_secret_ = prints_secret;
      if (prints_secret) return;
    }
    const Next expected = std::exchange(next_, Next::kAnything);
    awaits_output_ = (text == "$" && expected == Next::kValue) ||
                     (text.ends_with("=$") && is_secret_name(leading_name(text)));
    if (prints_secret_) {
      if (!may_be_option(text)) blank_value(word, text, blanks);
    } else if ((expected == Next::kHeaderValue && is_scheme(text)) ||
               ((expected == Next::kEquals || expected == Next::kValue) && text == "=")) {
      next_ = Next::kValue;
    } else if ((expected == Next::kValue && !may_be_option(text)) ||
               (expected == Next::kHeaderValue && !text.starts_with('{'))) {
      blank_value(word, text, blanks);
    } else if ((expected == Next::kLogin || text.starts_with("--user=")) && contains(text, ":") &&
               (is_curl_ || !parse_integer(after_colon(text)))) {
      blank_value(word, after_colon(text), blanks);
    } else {
      read_within(word, expected == Next::kScript || takes_scripts_, blanks);
      expect_after(word);
      // As in bash -c -- SCRIPT.
      if (expected == Next::kScript && text == "--") next_ = Next::kScript;
    }
  }

 private:
  enum class Next : uint8_t { kAnything, kValue, kHeaderValue, kEquals, kLogin, kScript };
  /// Quoting doubles at each level, so no command that a kernel accepts comes near this.
  static constexpr int kMaxDepth = 24;

  static bool is_scheme(std::string_view word) {
    return is_one_of(word, {"Bearer", "bearer", "Basic", "Token", "token"});
  }
  /// A token in base64 can start with a dash too.
  static bool may_be_option(std::string_view word) {
    constexpr size_t kLongestWithOneDash = 20;
    return word.starts_with("--") ||
           (word.starts_with('-') &&
            (word.size() <= kLongestWithOneDash || word != leading_name(word)));
  }
  /// As in --opts db.password VALUE. A file's name, such as server.key, is not one.
  static bool is_secret_setting(std::string_view name) {
    const std::string last = to_lower(name.substr(name.rfind('.') + 1));
    return contains(name, ".") && ends_with_any(last, {"password", "api_key", "_token"}) &&
           is_secret_name(last);
  }
  static std::string_view after_colon(std::string_view text) {
    return text.substr(text.find(':') + 1);
  }
  static char quote_at(const ScriptWord& word, std::string_view part, size_t at) {
    return word.origins[part.data() - word.text.data() + at].quote;
  }

  void expect_after(const ScriptWord& word) {
    const std::string_view text = word.text;
    const bool is_name = leading_name(text) == text;
    const bool is_option = is_name && text.starts_with('-');
    takes_scripts_ |= is_one_of(text.substr(text.rfind('/') + 1),
                                {"ssh", "eval", "watch", "tmux", "screen", "parallel"});
    // The members of JSON have quotes, and are found without the shell's help.
    const bool is_yaml_key = text.size() > 1 && text.ends_with(':') &&
                             quote_at(word, text, text.size() - 2) == 0 &&
                             is_secret_name(trailing_name(text.substr(0, text.size() - 1)));
    if (is_yaml_key) {
      next_ = Next::kHeaderValue;
    } else if (text == "Bearer" || (is_option && is_secret_name(text)) ||
               (is_name && is_secret_setting(text))) {
      next_ = Next::kValue;
    } else if ((is_name || text.ends_with(']')) && is_secret_name(text)) {
      next_ = Next::kEquals;
    } else if (is_one_of(text, {"--user", "--proxy-user"}) || (text == "-u" && is_curl_)) {
      next_ = Next::kLogin;
    } else if (is_option && ((text.ends_with('c') && !text.starts_with("--")) ||
                             is_one_of(text, {"--command", "--wrap"}))) {
      next_ = Next::kScript;
    }
    is_curl_ |= text.ends_with("curl");
  }

  void read_within(const ScriptWord& word, bool is_script, Blanks& blanks) const {
    for (const std::string_view secret : find_embedded_secrets(word.text)) blanks.add(word, secret);
    const std::vector<ScriptWord> inner = word.split();
    const bool is_one_word = inner.size() == 1 && inner.front().text == word.text;
    if (depth_ == kMaxDepth) return blanks.add(word, word.text);
    is_script |= word.text.starts_with("--command=") || word.text.starts_with("--wrap=");
    if (blank_named_values(word, is_one_word || !is_script, is_one_word, blanks) || is_one_word)
      return;
    SecretFinder finder(depth_ + 1);
    for (const ScriptWord& each : inner) finder.read(each, blanks);
  }

  /// NAME=VALUE and NAME: VALUE. Where the name leads, its value is the rest of the word, and the
  /// result is true. In a plain word, names also come in lists, as in --export=A=1,TOKEN=x,B=2.
  bool blank_named_values(const ScriptWord& word, bool is_one_value, bool is_plain,
                          Blanks& blanks) const {
    bool leads = true;
    for (std::string_view rest = word.text; !rest.empty();) {
      const std::string_view name = leading_name(rest);
      // The ] is that of os.environ["TOKEN"]=.
      rest.remove_prefix(name.size() + (rest.substr(name.size()).starts_with("]=") ? 1 : 0));
      if (rest.empty()) break;
      const char sign = rest.front();
      rest.remove_prefix(1);
      if (sign == ':' && leads && is_secret_header(name, rest) &&
          (is_one_value || rest.starts_with(' '))) {
        blank_header_value(word, rest, blanks);
        return !trim(rest).empty();
      }
      if (sign == '=' && !rest.starts_with('=') && is_secret_name(name)) {
        if (is_one_value && name.data() == word.text.data()) {
          blank_value(word, rest, blanks);
          return true;
        }
        if (!is_plain && !(leads && is_one_value)) return false;
        const std::string_view value = list_element(rest);
        blank_value(word, value, blanks);
        rest.remove_prefix(value.size());
      }
      // A name still leads after an option's, as in --header=Cookie: x.
      leads = sign == '=' && name.data() == word.text.data() && name.starts_with('-');
    }
    return false;
  }

  /// Up to the comma that the next NAME= follows, since a value can hold commas too.
  static std::string_view list_element(std::string_view text) {
    for (size_t comma = text.find(','); comma != std::string_view::npos;
         comma = text.find(',', comma + 1)) {
      const std::string_view next = text.substr(comma + 1);
      if (next.substr(leading_name(next).size()).starts_with('=')) return text.substr(0, comma);
    }
    return text;
  }

  /// Without a space, a colon is more often that of auth:8080 or secrets:/mnt.
  static bool is_secret_header(std::string_view name, std::string_view value) {
    if (!is_secret_name(name) || value.starts_with('/')) return false;
    const std::string lower = to_lower(name);
    return value.starts_with(' ') || lower.starts_with("x-") ||
           ends_with_any(lower, {"authorization", "cookie", "password", "token", "api-key"});
  }

  void blank_header_value(const ScriptWord& word, std::string_view value, Blanks& blanks) const {
    value = trim(value);
    const std::string_view first = value.substr(0, value.find(' '));
    blank_value(word, is_scheme(first) ? trim(value.substr(first.size())) : value, blanks);
  }

  void blank_value(const ScriptWord& word, std::string_view value, Blanks& blanks) const {
    if (is_one_of(value, {"", kRedacted, "true", "false", "True", "False"})) return;
    if (depth_ > 0) {
      if (is_expansion(word, value)) return;
      // The script may be Python or YAML, as in login(token="x", retries=3).
      for (size_t at = 1; at < value.size(); ++at) {
        if (quote_at(word, value, at) == 0 && contains(",}]", value.substr(at, 1)) &&
            (quote_at(word, value, at - 1) == '"' || quote_at(word, value, at - 1) == '\'' ||
             value.substr(at) == ","))
          value = value.substr(0, at);
      }
    }
    blanks.add(word, value);
  }

  /// $TOKEN, ${TOKEN} and the $ of $(cat token) say only where the secret comes from.
  static bool is_expansion(const ScriptWord& word, std::string_view value) {
    const char quote = quote_at(word, value, 0);
    if (!value.starts_with('$') || (quote != 0 && quote != '"')) return false;
    if (value.size() > 1 && quote_at(word, value, 1) != quote) return false;
    std::string_view name = value.substr(1);
    if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
    return name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") ==
               std::string_view::npos ||
           (name == leading_name(name) && is_secret_name(name));
  }

  int depth_;
  Next next_ = Next::kAnything;
  bool takes_scripts_ = false;
  bool is_curl_ = false;
  /// As in TOKEN=$(echo x): after the $, and after the echo.
  bool awaits_output_ = false;
  bool prints_secret_ = false;
};

}  // namespace

bool is_secret_name(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  // These name where a secret is kept, or the working folder.
  if (words.empty() || name == "PWD" || name == "pwd" ||
      is_one_of(words.back(), {"file", "path", "dir", "stdin", "sock"}))
    return false;
  for (size_t i = 0; i < words.size(); ++i) {
    if (means_secret(words, i)) return true;
  }
  return false;
}

std::vector<std::string> blank_secrets(const std::vector<std::string>& words,
                                       const std::vector<std::string_view>& known_secrets) {
  std::vector<std::string> blanked;
  SecretFinder finder;
  for (const std::string& text : words) {
    const ScriptWord word = ScriptWord::verbatim(text);
    Blanks blanks(text.size());
    finder.read(word, blanks);
    for (const std::string_view secret : known_secrets) {
      // Unlike find(), memmem takes linear time.
      for (std::string_view rest = word.text; !secret.empty();) {
        const auto* found = static_cast<const char*>(
            memmem(rest.data(), rest.size(), secret.data(), secret.size()));
        if (found == nullptr) break;
        blanks.add(word, {found, secret.size()});
        rest.remove_prefix(found - rest.data() + secret.size());
      }
    }
    blanked.push_back(blanks.apply(text));
  }
  return blanked;
}

}  // namespace gpuprof
