#include "contract/action.h"

#include <climits>

#include "base/units.h"
#include "contract/validation.h"

namespace provost {
namespace {

// The kernel's limits: one argument, and all of them under the usual 8 MiB stack.
constexpr std::size_t longest_argument = (128 * kibibyte) - 1;
constexpr std::size_t longest_argv = 2 * mebibyte;

}  // namespace

void ExecAction::validate() const {
  if (argv.empty() || argv.front().empty()) {
    refuse_input("`argv` must name a program");
  }
  std::size_t total = 0;
  for (const std::string& argument : argv) {
    validate_text(argument, longest_argument, "the argument");
    total += argument.size() + 1 + sizeof(char*);
  }
  if (total > longest_argv) {
    refuse_input("the arguments are longer than the limit of " + format_size(longest_argv));
  }
  validate_variables(env);
  validate_text(cwd, PATH_MAX - 1, "the working folder");
  validate_text(user, 256, "the user");
  limits.validate();
}

void FileAction::validate() const {
  validate_text(path, PATH_MAX - 1, "the path");
}

std::string_view type_of(const Action& action) {
  return std::visit([](const auto& chosen) { return chosen.type; }, action);
}

std::vector<std::string> words_of(const Action& action) {
  if (const auto* exec = std::get_if<ExecAction>(&action)) {
    return exec->argv;
  }
  std::vector<std::string> words{std::string(type_of(action))};
  if (const auto* file = std::get_if<FileAction>(&action)) {
    words.insert(words.end(), {std::string(name_of(file->verb)), file->path});
    if (file->verb == FileVerb::move) {
      words.push_back(file->destination);
    }
  } else if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    words.insert(words.end(), {std::string(name_of(lifecycle->verb)), lifecycle->environment_id});
  }
  return words;
}

void validate_action(const Action& action) {
  if (const auto* exec = std::get_if<ExecAction>(&action)) {
    exec->validate();
  } else if (const auto* file = std::get_if<FileAction>(&action)) {
    file->validate();
  } else if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    lifecycle->terms.validate();
  }
}

}  // namespace provost
