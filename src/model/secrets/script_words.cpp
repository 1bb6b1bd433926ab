#include "model/secrets/script_words.h"

#include <utility>

#include "base/text/text.h"

namespace gpuprof {

ScriptWord ScriptWord::verbatim(std::string_view text) {
  ScriptWord word{std::string(text), {}};
  for (uint32_t at = 0; at < text.size(); ++at) word.origins.push_back({at, at + 1});
  return word;
}

std::vector<ScriptWord> ScriptWord::split() const {
  std::vector<ScriptWord> words;
  char quote = 0;
  bool is_in_word = false;
  bool starts_next = true;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view here(&text[at], 1);
    if (quote == 0 && contains(" \t\r\n;&|()<>`", here)) {
      is_in_word = false;
      starts_next |= !contains(" \t", here);
      continue;
    }
    const bool escapes = here == "\\" && quote != '\'' && at + 1 < text.size() &&
                         (quote == 0 || contains("\"\\$`\n", {&text[at + 1], 1}));
    if (escapes && text[at + 1] == '\n') {
      ++at;
      continue;
    }
    if (!std::exchange(is_in_word, true))
      words.emplace_back().starts_command = std::exchange(starts_next, false);
    if (quote == 0 ? contains("'\"", here) : here.front() == quote) {
      quote = quote == 0 ? here.front() : '\0';
      continue;
    }
    const uint32_t begin = origins[at].begin;
    if (escapes) ++at;
    words.back().text += text[at];
    words.back().origins.push_back({begin, origins[at].end, escapes ? '\\' : quote});
  }
  return words;
}

}  // namespace gpuprof
