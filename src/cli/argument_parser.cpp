#include "cli/argument_parser.h"

#include <algorithm>
#include <iterator>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/text.h"
#include "cli/flag_uses.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

[[noreturn]] void refuse_usage(const Subcommand& subcommand, const std::string& complaint) {
  refuse_input(complaint + "; see `provost " + std::string(subcommand.name) + " --help`");
}

bool takes_command(const Subcommand& subcommand) {
  return subcommand.operands == command_operands || subcommand.operands == environment_and_command;
}

// Whether it is cut short, or has two thirds of its letters in common with the name.
bool could_be_slip_for(std::string word, std::string name) {
  if (word.size() > 1 && name.starts_with(word)) {
    return true;
  }
  std::ranges::sort(word);
  std::ranges::sort(name);
  std::string common;
  std::ranges::set_intersection(word, name, std::back_inserter(common));
  return 3 * common.size() >= 2 * std::max(word.size(), name.size());
}

[[noreturn]] void refuse_flag(const Subcommand& subcommand, const std::string& word) {
  const std::string spelled = word.substr(0, word.find('='));
  const std::string name = spelled.substr(spelled.starts_with("--") ? 2 : 1);
  if (const std::optional<std::string> advice = advice_on_flag(subcommand.name, name)) {
    refuse_usage(subcommand, *advice);
  }
  std::vector<std::string_view> known;
  for (const Flag& flag : subcommand.all_flags()) {
    if (could_be_slip_for(name, std::string(flag.name))) {
      known.push_back(flag.name);
    }
  }
  refuse_usage(subcommand, "unknown flag " + abbreviate(printable(spelled), 80) +
                               (known.empty() ? "" : "; the nearest is --") +
                               std::string(nearest(name, known)));
}

// CLI11 takes the next word as the value of `--flag=`. A NUL, which no argument can hold, stands
// in for the empty value while it parses.
void mark_empty_value(std::string& word) {
  if (word.ends_with('=')) {
    word += '\0';
  }
}

std::vector<std::string> unmarked(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word.ends_with('\0')) {
      word.pop_back();
    }
  }
  return words;
}

const CLI::Option* declare(CLI::App& app, const Flag& flag) {
  std::string spellings = "--" + std::string(flag.name);
  if (flag.letter != 0) {
    spellings += {',', '-', flag.letter};
  }
  if (flag.value.empty()) {
    return app.add_flag(spellings)->disable_flag_override();
  }
  return app.add_option(spellings)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void check_values(const Subcommand& subcommand, const Flag& flag,
                  const std::vector<std::string>& values) {
  const std::string spelled = "--" + std::string(flag.name);
  if (flag.repeat == Repeat::once && values.size() > 1) {
    refuse_usage(subcommand, spelled + " can be given only once");
  }
  // Most often a shell variable that was not set, or a value that was forgotten.
  if (std::ranges::count(values, "") > 0 || std::ranges::count(values, "--") > 0) {
    refuse_usage(subcommand, spelled + " needs a value: " + std::string(flag.value));
  }
}

// `leftovers` are the words that are no known flag, in order.
std::vector<std::string> take_operands(const Subcommand& subcommand,
                                       std::vector<std::string> leftovers) {
  std::vector<std::string> operands;
  bool flags_ended = false;
  for (std::string& word : leftovers) {
    if (!flags_ended && word == "--") {
      flags_ended = true;
    } else if (!flags_ended && word.starts_with('-') && word != "-") {
      refuse_flag(subcommand, word);
    } else {
      flags_ended = flags_ended || takes_command(subcommand);
      operands.push_back(std::move(word));
    }
  }
  return operands;
}

void check_operands(const Subcommand& subcommand, const std::vector<std::string>& operands) {
  if (takes_command(subcommand)) {
    if (operands.empty()) {
      refuse_usage(subcommand, "a command to run is needed after --");
    }
    return;
  }
  if (subcommand.operands == destination_or_command) {
    return;
  }
  const std::vector<std::string> names = split(subcommand.operands, ' ');
  const bool is_open_ended = subcommand.operands.find("...") != std::string_view::npos;
  const std::size_t most = is_open_ended ? operands.size() : names.size();
  if (operands.size() > most && subcommand.name == "secret set") {
    refuse_usage(subcommand, "it takes only a name; give the value on standard input");
  }
  if (operands.size() > most) {
    refuse_usage(subcommand, "unexpected word " + in_backticks(operands[most]));
  }
  for (std::size_t index = 0; index < std::max(names.size(), operands.size()); ++index) {
    const std::string& name = names[std::min(index, names.size() - 1)];
    const bool may_be_empty = index > 0 && index + 1 == operands.size() &&
                              (names.back() == "[TEXT]" || names.back() == "[VALUE...]");
    if (index < operands.size() ? operands[index].empty() && !may_be_empty
                                : !name.starts_with('[')) {
      refuse_usage(subcommand, name + " is needed");
    }
  }
}

Arguments read_words(const Subcommand& subcommand, std::vector<std::string> words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  app.prefix_command(takes_command(subcommand));
  std::vector<std::pair<Flag, const CLI::Option*>> options;
  for (const Flag& flag : subcommand.all_flags()) {
    options.emplace_back(flag, declare(app, flag));
  }
  std::ranges::for_each(words, mark_empty_value);
  std::ranges::reverse(words);
  try {
    app.parse(std::move(words));
  } catch (const CLI::Error& error) {
    refuse_usage(subcommand, printable(error.what()));
  }
  if (app.count("--help") > 0) {
    return {.flags = {{"help", {}}}};
  }
  const std::vector<std::string> leftovers = unmarked(app.remaining());
  Arguments arguments{.operands = take_operands(subcommand, leftovers),
                      .has_command = std::ranges::count(leftovers, "--") > 0};
  for (const auto& [flag, option] : options) {
    if (option->count() > 0) {
      std::vector<std::string>& values = arguments.flags[std::string(flag.name)];
      values = flag.value.empty() ? std::vector<std::string>() : unmarked(option->results());
      check_values(subcommand, flag, values);
    }
  }
  return arguments;
}

// The first reading stops at ENV. The second goes without it, and so on to the command.
Arguments read_around_environment(const Subcommand& subcommand, std::vector<std::string> words) {
  Arguments before = read_words(subcommand, words);
  if (before.has("help")) {
    return before;
  }
  const auto place = words.end() - static_cast<std::ptrdiff_t>(before.operands.size());
  if (before.operands.empty() || place->empty() || (place != words.begin() && place[-1] == "--")) {
    refuse_usage(subcommand, "ENV is needed before the command");
  }
  words.erase(place);
  Arguments arguments = read_words(subcommand, std::move(words));
  if (!arguments.has("help")) {
    check_operands(subcommand, arguments.operands);
    arguments.operands.insert(arguments.operands.begin(), before.operands.front());
  }
  return arguments;
}

}  // namespace

Arguments parse_arguments(const Subcommand& subcommand, std::vector<std::string> words) {
  if (subcommand.operands == environment_and_command) {
    return read_around_environment(subcommand, std::move(words));
  }
  Arguments arguments = read_words(subcommand, std::move(words));
  if (!arguments.has("help")) {
    check_operands(subcommand, arguments.operands);
  }
  return arguments;
}

}  // namespace provost::cli
