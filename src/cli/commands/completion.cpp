#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"

// The scripts only pass on the words typed so far, so they never go out of date. The answer's first
// line is "words", "files" or "program N", where N counts the words before the program. Each line
// after it is a candidate, a tab, and its help.

namespace gpuprof::cli::commands {
namespace {

constexpr std::string_view kBashScript = R"sh(# bash completion for gpuprof
_gpuprof() {
  local words=() places=() answer=() i line=${COMP_LINE:0:COMP_POINT} word
  # bash splits words at = and :, so join again those that no space parts.
  for ((i = 0; i <= COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then words+=("") places+=("$i"); fi
    line=${line#"${line%%[![:space:]]*}"}
    words[-1]+=${line:0:${#word}}
    line=${line:${#word}}
  done
  mapfile -t answer < <("${words[0]/#\~/$HOME}" completion --after -- "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]-} in
    files) compopt -o default 2>/dev/null ;;
    program*)
      if declare -F _command_offset >/dev/null; then
        _command_offset "${places[${answer[0]#* } + 1]}"
      elif ((${answer[0]#* } + 2 == ${#words[@]})); then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
      else
        compopt -o default 2>/dev/null
      fi
      ;;
    words)
      for word in "${answer[@]:1}"; do
        word=${word%%$'\t'*}
        COMPREPLY+=("${word:${#words[-1]}-${#2}}")
      done
      ;;
  esac
}
complete -F _gpuprof gpuprof
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef gpuprof
_gpuprof() {
  local -a answer candidates
  local line
  answer=("${(@f)$(${(Q)~words[1]} completion --after -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  case $answer[1] in
    files)
      compset -P '--*='
      _files
      ;;
    program*)
      local -i before=$((${answer[1]#* } + 1))
      shift $before words
      ((CURRENT -= before))
      _normal
      ;;
    words)
      compset -P '*[=,]'
      for line in "${(@)answer[2,-1]}"; do
        candidates+=("${${${line%%$'\t'*}##*[=,]}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
      done
      _describe gpuprof candidates
      ;;
  esac
}
if [[ $funcstack[1] == _gpuprof ]]; then _gpuprof "$@"; else compdef _gpuprof gpuprof; fi
)sh";

/// Those that go on from `typed`, which starts with `lead`.
std::string offer(const std::vector<Choice>& choices, std::string_view typed,
                  std::string_view lead = {}) {
  std::string answer = "words\n";
  for (const Choice& choice : choices) {
    if (choice.word.starts_with(typed.substr(lead.size())))
      answer += fmt::format("{}{}\t{}\n", lead, choice.word, choice.help);
  }
  return answer;
}

std::string offer_values(const FlagHelp& flag, std::string_view typed) {
  if (flag.choices.empty() && contains_any(flag.placeholder, {"FILE", "DIR", "TRACE", "BASE"}))
    return "files\n";
  return offer(flag.is_boolean ? std::vector<Choice>{{"true"}, {"false"}} : flag.choices, typed,
               typed.substr(0, typed.find_last_of("=,") + 1));
}

const FlagHelp* flag_named(const CommandHelp& command, std::string_view name) {
  return find_first(command.flags,
                    [&](auto& flag) { return name == flag.long_name || name == flag.short_name; });
}

std::string complete_command(const CommandHelp& command, const Words& words, size_t first) {
  const std::string& typed = words.back();
  bool flags_have_ended = false;
  for (size_t at = first; at + 1 < words.size(); ++at) {
    if (flags_have_ended || !words[at].starts_with('-')) {
      if (command.takes_program) return fmt::format("program {}\n", at);
    } else if (words[at] == "--") {
      flags_have_ended = true;
    } else if (const FlagHelp* flag = flag_named(command, words[at])) {
      if (!flag->takes(words[at + 1])) continue;
      if (++at + 1 == words.size()) return offer_values(*flag, typed);
    }
  }
  if (flags_have_ended || !typed.starts_with('-')) {
    if (command.takes_program) return fmt::format("program {}\n", words.size() - 1);
    return command.arguments.empty() || !command.argument_choices.empty()
               ? offer(command.argument_choices, typed)
               : "files\n";
  }
  if (const FlagHelp* flag = flag_named(command, typed.substr(0, typed.find('=')));
      flag != nullptr && contains(typed, "="))
    return offer_values(*flag, typed);
  std::vector<Choice> flags = {{"--help", "Show the help"}};
  for (const FlagHelp& flag : command.flags) {
    if (!flag.help.empty()) flags.push_back({flag.long_name, flag.help});
  }
  return offer(flags, typed);
}

/// The last word is the one that is being typed.
std::string complete(const Words& words) {
  std::vector<Choice> names;
  for (const CommandHelp& command : describe_commands()) {
    const Words name = split(command.name, ' ');
    if (words.size() > name.size() && std::equal(name.begin(), name.end(), words.begin()))
      return complete_command(command, words, name.size());
    if (name.size() == 1) names.push_back({command.name, command.description});
  }
  if (words.back().starts_with('-')) names = {{"--help"}, {"--version"}};
  return words.size() == 1 || words.front() == "help" ? offer(names, words.back()) : "words\n";
}

}  // namespace

int completion(Options& options, const Words& words) {
  Words arguments;
  options.positional("SHELL", arguments, 1, 1, "bash or zsh");
  options.choices("bash zsh");
  options.examples(
      "  source <(gpuprof completion bash)\n"
      "  gpuprof completion zsh > ~/.zfunc/_gpuprof");
  if (words.size() > 2 && words[0] == "--after") {
    fmt::print("{}", complete({words.begin() + 2, words.end()}));
    return 0;
  }
  if (!options.parse(words)) return 0;
  if (arguments[0] != "bash" && arguments[0] != "zsh")
    fail("there is no completion for '{}'; use bash or zsh", arguments[0]);
  fmt::print("{}", arguments[0] == "bash" ? kBashScript : kZshScript);
  return 0;
}

}  // namespace gpuprof::cli::commands
