#include "cli/flags/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "base/error.h"
#include "base/system/console.h"
#include "base/text/text.h"

namespace gpuprof::cli {
namespace {

bool is_boolean_word(const std::string& word) { return word == "true" || word == "false"; }

constexpr size_t kHelpColumn = 34;

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const CommandHelp& help) : help_(help) {}

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {}\n", trim(name + " [OPTIONS] " + help_.arguments));
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    constexpr size_t kLeastWidth = 64;
    const size_t width = std::max(terminal_width().value_or(100), kLeastWidth);
    return std::string(trim(wrap_text(option->get_description(), width - kHelpColumn)));
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_positional() || option->get_type_name().empty()
               ? ""
               : " " + option->get_type_name();
  }

 private:
  const CommandHelp& help_;
};

}  // namespace

bool FlagHelp::takes(const std::string& word) const {
  if (is_boolean) return is_boolean_word(word);
  return bare_value.empty() || is_boolean_word(word) ||
         find_by(choices, &Choice::word, word.substr(0, word.find(','))) != nullptr;
}

size_t choose(const std::string& value, std::string_view choices) {
  const Words words = split(choices, ' ');
  if (!holds(words, value)) fail("'{}' is not one of {}", value, join(words, ", "));
  return position_in(words, value);
}

Options::Options(const std::string& command, const std::string& description)
    : help_{command, description},
      app_(std::make_unique<CLI::App>(description, "gpuprof " + command)) {
  app_->formatter(std::make_shared<HelpFormatter>(help_));
  app_->get_formatter()->column_width(kHelpColumn);
  app_->set_help_flag("-h,--help", "Show this help");
}

Options::~Options() = default;

void Options::add(const std::string& names, bool is_boolean, const std::string& placeholder,
                  const std::string& help, Setter set) {
  const Words spellings = split(names, ',');
  help_.flags.push_back({spellings.size() > 1 ? spellings.front() : "", spellings.back(),
                         is_boolean, help, placeholder, group_});
  latest_choices_ = &help_.flags.back().choices;
  if (contains(placeholder, "|")) {
    for (const std::string& word : split(placeholder, '|')) latest_choices_->push_back({word});
  }
  const auto set_each = [name = spellings.back(),
                         set = std::move(set)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const Error& error) {
      fail("{}: {}", name, error.what());
    }
    return true;
  };
  app_->add_option(names, set_each, help)
      ->type_name(placeholder)
      ->take_all()
      ->group(help.empty() ? "" : group_);
}

void Options::flag(const std::string& names, bool& value, const std::string& help) {
  flag(names, help, false, [&value](std::optional<bool> given) { value = given == true; });
}

void Options::flag(const std::string& names, const std::string& help, bool takes_auto,
                   const std::function<void(std::optional<bool>)>& set) {
  add(names, true, "", help, [=](const std::string& word) {
    if (takes_auto && word == "auto") return set(std::nullopt);
    if (!is_boolean_word(word))
      fail("'{}' is not {}true or false", word, takes_auto ? "auto, " : "");
    set(word == "true");
  });
}

void Options::parsed(const std::string& names, const std::string& placeholder,
                     const std::string& help, Setter set) {
  add(names, false, placeholder, help, std::move(set));
}

void Options::text(const std::string& names, std::string& value, const std::string& placeholder,
                   const std::string& help) {
  parsed(names, placeholder, help, [&value](const std::string& word) { value = word; });
}

void Options::number(const std::string& names, const std::string& help,
                     const std::function<void(size_t)>& set) {
  parsed(names, "N", help, [set](const std::string& word) {
    const int64_t value = parse_integer(word).value_or(-1);
    if (value < 0) fail("'{}' is not a whole number of zero or more", word);
    set(value);
  });
}

void Options::list(const std::string& names, Words& values, const std::string& placeholder,
                   const std::string& help) {
  parsed(names, placeholder, help, [&values](const std::string& word) {
    if (word.empty()) fail("the value is empty");
    append(values, split(word, ','));
  });
}

void Options::lacking(const std::string& names, const std::string& harmless_value) {
  add(names, is_boolean_word(harmless_value), "", "",
      [this, harmless_value, name = split(names, ',').back()](const std::string& word) {
        if (word != harmless_value) ignored_.push_back(name);
      });
}

void Options::positional(const std::string& name, Words& values, size_t least, size_t most,
                         const std::string& help) {
  positionals_ = &values;
  positional_name_ = name;
  least_positionals_ = least;
  most_positionals_ = most == 0 ? SIZE_MAX : most;
  const std::string repeated = most == 0 && !help_.takes_program ? name + "..." : name;
  help_.arguments = least == 0 ? "[" + repeated + "]" : repeated;
  help_.arguments_help = help;
  latest_choices_ = &help_.argument_choices;
  app_->add_option(name, CLI::callback_t(), help);
}

void Options::program(Words& command) {
  help_.takes_program = true;
  positional("PROGRAM", command, 1, 0, "The program to run, and its arguments");
  help_.arguments = "[--] PROGRAM [ARGS...]";
}

void Options::choices(std::vector<Choice> choices) { *latest_choices_ = std::move(choices); }

void Options::choices(std::string_view spaced_words) {
  for (const std::string& word : split(spaced_words, ' ')) latest_choices_->push_back({word});
}

void Options::examples(const std::string& text) {
  help_.examples = text;
  app_->footer("Examples:\n" + text);
}

void Options::share(std::function<void()> declare, std::function<bool()> takes_over) {
  declare_shared_ = std::move(declare);
  takes_over_ = std::move(takes_over);
}

const FlagHelp& Options::find(const std::string& name) const {
  Words all;
  Words completions;
  Words unlisted_completions;
  for (const FlagHelp& known : help_.flags) {
    if (name == known.long_name || name == known.short_name) return known;
    all.push_back(known.long_name);
    const bool gives_way =
        known.help.empty() || all.size() > own_flag_count_ || holds(newcomers_, known.long_name);
    if (name.starts_with("--") && known.long_name.starts_with(name))
      (gives_way ? unlisted_completions : completions).push_back(known.long_name);
  }
  // A flag that is shared, new or only tolerated does not take a prefix from the command's own.
  if (completions.empty()) completions = std::move(unlisted_completions);
  if (completions.size() == 1) return find(completions.front());
  if (!completions.empty()) fail("{} could mean {}; spell it out", name, join(completions, " or "));
  const std::string near = name.starts_with("--") ? suggestion(name, all) : "";
  fail("unknown option {}{}", name,
       near.empty() ? fmt::format("; see gpuprof {} --help", help_.name) : near);
}

bool Options::parse(const Words& words) {
  own_flag_count_ = help_.flags.size();
  if (declare_shared_) declare_shared_();
  if (is_describing_) return false;
  // CLI11 is given flags in one spelling, and no positionals: it would read "[a,b]" as a list.
  Words flags;
  Words rest;
  bool flags_have_ended = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (flags_have_ended || word.size() < 2 || !word.starts_with('-')) {
      rest.push_back(word);
      flags_have_ended |= help_.takes_program;
    } else if (word == "--") {
      flags_have_ended = true;
    } else if (word == "-h" || word == "--help") {
      std::fputs(app_->help().c_str(), stdout);
      return false;
    } else {
      const size_t name_size = word.starts_with("--") ? std::min(word.find('='), word.size()) : 2;
      const FlagHelp& known = find(word.substr(0, name_size));
      // In `profile --stats true`, the last word is the program.
      const bool value_follows =
          at + (help_.takes_program ? 2 : 1) < words.size() && known.takes(words[at + 1]);
      flags.push_back(known.long_name);
      if (name_size < word.size()) {
        flags.push_back(word.substr(name_size + (word[name_size] == '=' ? 1 : 0)));
      } else if (known.is_boolean && !value_follows) {
        flags.emplace_back("true");
      } else if (!known.bare_value.empty() && !value_follows) {
        flags.push_back(known.bare_value);
      } else if (++at < words.size()) {
        flags.push_back(words[at]);
      } else {
        fail("{} needs a value; see gpuprof {} --help", known.long_name, help_.name);
      }
      given_.push_back({known.long_name, flags.back()});
    }
  }
  std::reverse(flags.begin(), flags.end());
  try {
    app_->parse(flags);
  } catch (const CLI::Error& error) {
    fail("{}; see gpuprof {} --help", error.what(), help_.name);
  }
  if (rest.size() < least_positionals_)
    fail("{} is missing; see gpuprof {} --help", positional_name_, help_.name);
  if (rest.size() > most_positionals_)
    fail("unexpected argument '{}'; see gpuprof {} --help", rest[most_positionals_], help_.name);
  arguments_ = rest;
  if (positionals_ != nullptr) *positionals_ = std::move(rest);
  if (takes_over_ && takes_over_()) return false;
  if (!ignored_.empty()) warn("ignoring what gpuprof lacks of nsys: {}", join(ignored_, ", "));
  return true;
}

}  // namespace gpuprof::cli
