#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

/// A word of a command, or of a shell script within one, with its quoting taken off. Each
/// character knows where it was written, however many scripts deep it lies.
struct ScriptWord {
  struct Origin {
    /// The character and its backslashes, as offsets in the command's own word.
    uint32_t begin = 0;
    uint32_t end = 0;
    /// The quote or backslash that protected it in the innermost script, or zero.
    char quote = 0;
  };

  /// One of the command's own words.
  static ScriptWord verbatim(std::string_view text);

  /// Reads the word as a shell script. Any text can be read so: a quote need not be closed.
  std::vector<ScriptWord> split() const;

  std::string text;
  std::vector<Origin> origins;
  /// It comes first, or after a newline or an operator such as ; or |.
  bool starts_command = false;
};

}  // namespace gpuprof
