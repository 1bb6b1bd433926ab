#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace gpuprof::cli {

using Words = std::vector<std::string>;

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
  /// Empty unless a flag that is no boolean can also stand alone.
  std::string bare_value{};

  /// Whether the word after the flag is its value, rather than the program or another flag.
  bool takes(const std::string& word) const;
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

/// A flag as it was typed, but with its long name and a value.
struct GivenFlag {
  std::string name;
  std::string value;
};

/// The index of `value` among the space-separated `choices`. Throws if it is none of them.
size_t choose(const std::string& value, std::string_view choices);

/// A command's flags, spelled as nsys takes them: `--flag=v`, `--flag v`, `-fv`, unambiguous
/// prefixes, and booleans both bare and with true or false. Only options.cpp includes CLI11, which
/// is slow to compile.
class Options {
 public:
  using Setter = std::function<void(const std::string& value)>;

  Options(const std::string& command, const std::string& description);
  ~Options();

  /// The heading in --help for the flags that follow.
  void group(std::string heading) { group_ = std::move(heading); }

  /// `names` is like "-o,--output".
  void flag(const std::string& names, bool& value, const std::string& help);
  /// With `takes_auto`, the value may also be auto, which gives nothing.
  void flag(const std::string& names, const std::string& help, bool takes_auto,
            const std::function<void(std::optional<bool>)>& set);
  void text(const std::string& names, std::string& value, const std::string& placeholder,
            const std::string& help);
  void number(const std::string& names, const std::string& help,
              const std::function<void(size_t)>& set);

  /// `set` runs for each time that the flag is given. Its errors gain the flag's name.
  void parsed(const std::string& names, const std::string& placeholder, const std::string& help,
              Setter set);

  /// Sets `value` to what `parse` makes of the text.
  void parsed(const std::string& names, const std::string& placeholder, const std::string& help,
              auto& value, auto parse, auto... more) {
    parsed(names, placeholder, help,
           [&value, parse, more...](const std::string& text) { value = parse(text, more...); });
  }
  /// Takes comma-separated values, and can be repeated.
  void list(const std::string& names, Words& values, const std::string& placeholder,
            const std::string& help);

  /// A flag of nsys that gpuprof lacks. It gets a warning, unless its value is `harmless_value`.
  void lacking(const std::string& names, const std::string& harmless_value = "");
  /// These take no prefix from the flags that were released before them.
  void newcomers(Words names) { newcomers_ = std::move(names); }

  /// `most` is zero for any number.
  void positional(const std::string& name, Words& values, size_t least, size_t most,
                  const std::string& help);

  /// The first word that is no flag, and all after it.
  void program(Words& command);

  /// What completion offers for the flag or positional just declared. A placeholder like "a|b"
  /// needs none.
  void choices(std::vector<Choice> choices);
  void choices(std::string_view spaced_words);
  /// Lets the flag just declared stand alone, for `value`. It then takes the next word only if that
  /// starts with one of its choices.
  void bare_value(std::string value) { help_.flags.back().bare_value = std::move(value); }
  void examples(const std::string& text);

  /// Makes parse() return false at once, so that running a command only declares its flags.
  void describe_only() { is_describing_ = true; }
  const CommandHelp& help() const { return help_; }

  /// For flags that several commands take without knowing. `declare` adds them after the command's
  /// own. If `takes_over` holds after parsing, the caller does the work in the command's place.
  void share(std::function<void()> declare, std::function<bool()> takes_over);

  /// False if the command has nothing to do, as when it printed the help instead.
  bool parse(const Words& words);

  /// What parse() found.
  const std::vector<GivenFlag>& given() const { return given_; }
  const Words& arguments() const { return arguments_; }

 private:
  void add(const std::string& names, bool is_boolean, const std::string& placeholder,
           const std::string& help, Setter set);
  const FlagHelp& find(const std::string& name) const;

  CommandHelp help_;
  bool is_describing_ = false;
  std::vector<Choice>* latest_choices_ = nullptr;
  std::unique_ptr<CLI::App> app_;
  std::string group_ = "Options";
  std::function<void()> declare_shared_;
  std::function<bool()> takes_over_;
  size_t own_flag_count_ = 0;
  Words newcomers_;
  std::vector<GivenFlag> given_;
  Words arguments_;
  Words ignored_;
  Words* positionals_ = nullptr;
  std::string positional_name_;
  size_t least_positionals_ = 0;
  size_t most_positionals_ = 0;
};

}  // namespace gpuprof::cli
