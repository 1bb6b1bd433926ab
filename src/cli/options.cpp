#include "cli/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "base/console.h"
#include "base/error.h"
#include "base/text.h"

namespace gpuprof {
namespace {

bool is_boolean_word(const std::string& word) { return word == "true" || word == "false"; }

class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_positional() || option->get_type_name().empty()
               ? ""
               : " " + option->get_type_name();
  }
};

}  // namespace

Options::Options(const std::string& command, const std::string& description)
    : command_(command), app_(std::make_unique<CLI::App>(description, "gpuprof " + command)) {
  constexpr size_t kHelpColumn = 34;
  app_->formatter(std::make_shared<HelpFormatter>());
  app_->get_formatter()->column_width(kHelpColumn);
  app_->set_help_flag("-h,--help", "Show this help");
}

Options::~Options() = default;

void Options::add(const std::string& names, bool is_boolean, const std::string& placeholder,
                  const std::string& help, Setter set) {
  const std::vector<std::string> spellings = split(names, ',');
  known_.push_back({spellings.size() > 1 ? spellings.front() : "", spellings.back(), is_boolean});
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
  add(names, true, "", help, [&value](const std::string& word) {
    if (!is_boolean_word(word)) fail("'{}' is not true or false", word);
    value = word == "true";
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

void Options::list(const std::string& names, std::vector<std::string>& values,
                   const std::string& placeholder, const std::string& help) {
  parsed(names, placeholder, help, [&values](const std::string& word) {
    if (word.empty()) fail("the value is empty");
    for (std::string& value : split(word, ',')) values.push_back(std::move(value));
  });
}

void Options::lacking(const std::string& names, const std::string& harmless_value) {
  add(names, is_boolean_word(harmless_value), "", "",
      [this, harmless_value, name = split(names, ',').back()](const std::string& word) {
        if (word != harmless_value && harmless_value != "*") ignored_.push_back(name);
      });
}

void Options::positional(const std::string& name, std::vector<std::string>& values, size_t least,
                         size_t most, const std::string& help) {
  positionals_ = &values;
  positional_name_ = name;
  least_positionals_ = least;
  most_positionals_ = most == 0 ? SIZE_MAX : most;
  app_->add_option(name, CLI::callback_t(), help);
}

void Options::program(std::vector<std::string>& command) {
  takes_program_ = true;
  positional("PROGRAM", command, 1, 0, "The program to run, and its arguments");
}

void Options::examples(const std::string& text) { app_->footer("Examples:\n" + text); }

const Options::Known& Options::find(const std::string& name) const {
  std::vector<std::string> all;
  std::vector<std::string> completions;
  for (const Known& known : known_) {
    if (name == known.long_name || name == known.short_name) return known;
    all.push_back(known.long_name);
    if (name.starts_with("--") && known.long_name.starts_with(name))
      completions.push_back(known.long_name);
  }
  if (completions.size() == 1) return find(completions.front());
  if (!completions.empty()) fail("{} could mean {}; spell it out", name, join(completions, " or "));
  const std::string near = name.starts_with("--") ? suggestion(name, all) : "";
  fail("unknown option {}{}", name,
       near.empty() ? fmt::format("; see gpuprof {} --help", command_) : near);
}

bool Options::parse(const std::vector<std::string>& words) {
  // CLI11 is given flags in one spelling, and no positionals: it would read "[a,b]" as a list.
  std::vector<std::string> flags;
  std::vector<std::string> rest;
  bool flags_have_ended = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (flags_have_ended || word.size() < 2 || !word.starts_with('-')) {
      rest.push_back(word);
      flags_have_ended |= takes_program_;
    } else if (word == "--") {
      flags_have_ended = true;
    } else if (word == "-h" || word == "--help") {
      std::fputs(app_->help().c_str(), stdout);
      return false;
    } else {
      const size_t name_size = word.starts_with("--") ? std::min(word.find('='), word.size()) : 2;
      const Known& known = find(word.substr(0, name_size));
      // In `profile --stats true`, the last word is the program.
      const bool boolean_follows =
          at + (takes_program_ ? 2 : 1) < words.size() && is_boolean_word(words[at + 1]);
      flags.push_back(known.long_name);
      if (name_size < word.size()) {
        flags.push_back(word.substr(name_size + (word[name_size] == '=' ? 1 : 0)));
      } else if (known.is_boolean && !boolean_follows) {
        flags.emplace_back("true");
      } else if (++at < words.size()) {
        flags.push_back(words[at]);
      } else {
        fail("{} needs a value; see gpuprof {} --help", known.long_name, command_);
      }
    }
  }
  std::reverse(flags.begin(), flags.end());
  try {
    app_->parse(flags);
  } catch (const CLI::Error& error) {
    fail("{}; see gpuprof {} --help", error.what(), command_);
  }
  if (rest.size() < least_positionals_)
    fail("{} is missing; see gpuprof {} --help", positional_name_, command_);
  if (rest.size() > most_positionals_)
    fail("unexpected argument '{}'; see gpuprof {} --help", rest[most_positionals_], command_);
  if (positionals_ != nullptr) *positionals_ = std::move(rest);
  if (!ignored_.empty()) warn("ignoring what gpuprof lacks of nsys: {}", join(ignored_, ", "));
  return true;
}

}  // namespace gpuprof
