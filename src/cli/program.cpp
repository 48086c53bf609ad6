#include "cli/program.h"

#include <algorithm>

#include "base/http/problem.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/approval_wait.h"
#include "cli/argument_parser.h"
#include "cli/catalog.h"
#include "cli/exit_code.h"
#include "cli/help.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

bool is_help_flag(std::string_view word) {
  return word == "--help" || word == "-h";
}

// A guess that serves until the flags have been parsed, since parsing itself can fail.
bool mentions_json(const std::vector<std::string>& words) {
  const auto end = std::ranges::find(words, "--");
  return std::find(words.begin(), end, "--json") != end;
}

void print_version(bool as_json) {
  if (as_json) {
    print_json(json::object{{"version", version()}});
  } else {
    print("provost " + std::string(version()) + "\n");
  }
}

int dispatch(std::vector<std::string> words, bool& as_json) {
  const bool json_came_first = !words.empty() && words.front() == "--json";
  const bool help_came_first = !words.empty() && words.front() == "help";
  if (json_came_first || help_came_first) {
    words.erase(words.begin());
  }
  const std::vector<Subcommand> catalog = all_subcommands();
  if (words.empty() ? help_came_first : is_help_flag(words.front())) {
    print(overview(catalog));
    return 0;
  }
  if (!words.empty() && words.front() == "--version") {
    print_version(as_json);
    return 0;
  }
  const auto help_flag = std::ranges::find_if(words, is_help_flag);
  if (const std::string group = join({words.begin(), help_flag}, " ");
      is_group(catalog, group) && (help_came_first || help_flag != words.end())) {
    print(overview(catalog, group));
    return 0;
  }
  const Subcommand& subcommand = take_subcommand(catalog, words);
  Arguments arguments = help_came_first ? Arguments{} : parse_arguments(subcommand, words);
  if (help_came_first || arguments.has("help")) {
    print(manual(subcommand));
    return 0;
  }
  if (json_came_first) {
    arguments.flags.try_emplace("json");
  }
  as_json = arguments.wants_json();
  return repeating_after_approval(arguments, [&] { return subcommand.run(arguments); });
}

void report(const std::exception& error, bool as_json) noexcept {
  remark(error.what());
  try {
    if (as_json) {
      print(http::Problem::from(error).json_text() + "\n");
    }
  } catch (const std::exception& second) {
    remark(second.what());
  }
}

}  // namespace

int run_program(std::vector<std::string> words) noexcept {
  bool as_json = mentions_json(words);
  try {
    fill_standard_descriptors();
    return dispatch(std::move(words), as_json);
  } catch (const std::exception& error) {
    report(error, as_json);
    return exit_could_not;
  }
}

}  // namespace provost::cli
