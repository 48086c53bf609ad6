#include "control/policy/commands.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/text.h"

namespace provost {
namespace {

using Arguments = std::span<const std::string>;
// Nothing: too deep.
using InnerCommands = std::optional<std::vector<Words>>;

// A program that runs its arguments as a command.
struct Wrapper {
  std::string_view program;
  std::string_view valued_options;  // those that take the next word, between spaces
  std::size_t operands = 0;         // before the command
};

constexpr auto wrappers = std::to_array<Wrapper>({
    {"builtin", ""},
    {"busybox", ""},
    {"command", ""},
    {"doas", " -u -C "},
    {"env", " -u -C --unset --chdir "},
    {"exec", " -a "},
    {"ionice", " -c -n --class --classdata "},
    {"nice", " -n --adjustment "},
    {"nohup", ""},
    {"setsid", ""},
    {"stdbuf", " -i -o -e "},
    {"sudo", " -u -g -p -C -D -R -T -U -r -t --user --group --chdir --prompt "},
    {"time", " -f -o --format --output "},
    {"timeout", " -s -k --signal --kill-after ", 1},
    {"xargs", " -I -n -P -L -s -d -E -a --max-args --max-procs --delimiter --arg-file "},
});

constexpr auto shells = names("sh", "bash", "dash", "ash", "ksh", "zsh");
constexpr auto find_actions = names("-exec", "-execdir", "-ok", "-okdir");
constexpr std::string_view git_valued_options = " -C -c --git-dir --work-tree --namespace ";

bool is_among(std::string_view word, const auto& list) {
  return std::ranges::find(list, word) != list.end();
}

// Whether the word is like `-abc` and has one of the letters.
bool has_short_option(std::string_view word, std::string_view letters) {
  return word.starts_with('-') && !word.starts_with("--") &&
         word.find_first_of(letters) != std::string_view::npos;
}

// A long option may be cut short, as in --recur.
bool has_option(Arguments arguments, std::string_view letters, std::string_view long_form) {
  return std::any_of(
      arguments.begin(), std::ranges::find(arguments, "--"), [&](const std::string& word) {
        return has_short_option(word, letters) || (word.size() > 2 && long_form.starts_with(word));
      });
}

Arguments skip(Arguments arguments, std::size_t count) {
  return arguments.subspan(std::min(count, arguments.size()));
}

Arguments skip_options(Arguments arguments, std::string_view valued_options) {
  while (!arguments.empty() && (arguments[0].starts_with('-') || is_assignment(arguments[0]))) {
    const bool is_valued = valued_options.find(" " + arguments[0] + " ") != std::string_view::npos;
    arguments = skip(arguments, is_valued ? 2 : 1);
  }
  return arguments;
}

InnerCommands inside_shell(Arguments arguments, std::string_view input) {
  bool has_script = false;
  while (!arguments.empty() && (arguments[0].starts_with('-') || arguments[0].starts_with('+'))) {
    const std::string& option = arguments[0];
    has_script = has_script || has_short_option(option, "c");
    const bool is_valued = option == "+o" || has_short_option(option, "oO");
    arguments = skip(arguments, is_valued ? 2 : 1);
  }
  if (arguments.empty()) {
    return split_script(input);
  }
  return has_script ? split_script(arguments[0]) : std::vector<Words>();
}

std::vector<Words> inside_find(Arguments arguments) {
  std::vector<Words> commands;
  bool in_command = false;
  for (const std::string& word : arguments) {
    if (!in_command && is_among(word, find_actions)) {
      commands.emplace_back();
      in_command = true;
    } else if (word == ";" || word == "+") {
      in_command = false;
    } else if (in_command) {
      commands.back().push_back(word);
    }
  }
  return commands;
}

// `git -C app push` is also seen as `git push`.
std::vector<Words> inside_git(Arguments arguments) {
  const Arguments plain = skip_options(arguments, git_valued_options);
  if (plain.size() == arguments.size()) {
    return {};
  }
  Words words{"git"};
  words.insert(words.end(), plain.begin(), plain.end());
  return {std::move(words)};
}

InnerCommands inside(const SeenCommand& command, std::string_view input) {
  const std::string_view program = command.program();
  const Arguments arguments = skip(command.words, 1);
  if (is_among(program, shells)) {
    return inside_shell(arguments, input);
  }
  if (program == "eval") {
    return split_script(join(arguments, " "));
  }
  // A cell of the code interpreter: its language, then its code in pieces.
  if (program == "run-cell" && !arguments.empty() && arguments[0] == "bash") {
    return split_script(join(skip(arguments, 1), ""));
  }
  if (program == "find") {
    return inside_find(arguments);
  }
  if (program == "git") {
    return inside_git(arguments);
  }
  const auto* wrapper = std::ranges::find(wrappers, program, &Wrapper::program);
  const bool only_looks_up = program == "command" && !arguments.empty() && arguments[0] == "-v";
  if (wrapper == wrappers.end() || only_looks_up) {
    return std::vector<Words>();
  }
  const Arguments inner = skip(skip_options(arguments, wrapper->valued_options), wrapper->operands);
  return std::vector<Words>{Words(inner.begin(), inner.end())};
}

// False if it is too deep. Standard input is read as a script for the action's own command only.
bool unfold(SeenCommand command, std::string_view input, int depth,
            std::vector<SeenCommand>& seen) {
  InnerCommands inner = depth > deepest_command ? std::nullopt : inside(command, input);
  if (!inner) {
    return false;
  }
  const std::size_t position = seen.size();
  seen.push_back(std::move(command));
  return std::ranges::all_of(*inner, [&](Words& words) {
    return words.empty() || unfold({std::move(words), position}, "", depth + 1, seen);
  });
}

bool is_destructive_git(Arguments arguments) {
  const Arguments options = skip(arguments, 1);
  return !arguments.empty() &&
         ((arguments[0] == "clean" && !has_option(options, "n", "--dry-run")) ||
          (arguments[0] == "reset" && has_option(options, "", "--hard")));
}

bool is_destructive_find(Arguments arguments) {
  return is_among("-delete", arguments) ||
         std::ranges::any_of(inside_find(arguments), [](const Words& words) {
           return !words.empty() && (words[0] == "rm" || words[0].ends_with("/rm"));
         });
}

}  // namespace

std::string_view SeenCommand::program() const {
  const std::string_view path = words.front();
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? path : path.substr(slash + 1);
}

bool SeenCommand::matches(const std::vector<std::string>& patterns) const {
  const std::string text = join(words, " ");
  const std::size_t folder_size = words.front().size() - program().size();
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0 ||
           (folder_size > 0 && fnmatch(pattern.c_str(), text.c_str() + folder_size, 0) == 0);
  });
}

bool SeenCommand::is_destructive() const {
  const std::string_view name = program();
  const Arguments arguments = skip(words, 1);
  if (name == "rm") {
    return has_option(arguments, "rR", "--recursive");
  }
  if (name == "find") {
    return is_destructive_find(arguments);
  }
  if (name == "git") {
    return is_destructive_git(arguments);
  }
  if (name == "dd") {
    return std::ranges::any_of(arguments, [](const std::string& word) {
      return word.starts_with("of=") && word != "of=/dev/null";
    });
  }
  return name.starts_with("mkfs.") || is_among(name, names("mkfs", "mke2fs", "shred", "wipefs"));
}

std::optional<std::vector<SeenCommand>> commands_of(const ExecAction& action) {
  std::vector<SeenCommand> seen;
  const std::string_view input = action.input ? std::string_view(*action.input) : "";
  if (!action.argv.empty() && !unfold({action.argv}, input, 0, seen)) {
    return std::nullopt;
  }
  return seen;
}

}  // namespace provost
