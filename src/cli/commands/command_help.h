#pragma once

#include <string>
#include <vector>

namespace gpuprof::cli {

/// A value that a flag can take, or a command.
struct Choice {
  std::string word;
  std::string help{};
};

struct FlagHelp {
  std::string short_name;
  std::string long_name;
  bool is_boolean = false;
  /// Flags that are accepted but not shown have no help.
  std::string help{};
  std::string placeholder{};
  std::string group{};
  std::vector<Choice> choices{};
};

/// What a command declares of itself. The man page and shell completion are made from it.
struct CommandHelp {
  std::string name;
  std::string description;
  std::vector<FlagHelp> flags{};
  /// Like "[TRACE...]", or empty.
  std::string arguments{};
  std::string arguments_help{};
  std::vector<Choice> argument_choices{};
  bool takes_program = false;
  std::string examples{};
};

}  // namespace gpuprof::cli
