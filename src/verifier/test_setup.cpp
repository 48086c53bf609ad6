#include "verifier/test_setup.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "verifier/wording.h"

namespace provost {
namespace {

// A file that one of these is given is what is being tested, not how.
constexpr auto readers = names("grep", "egrep", "test", "[", "cat", "cmp", "ls", "stat", "head",
                               "tail", "wc", "readlink", "sha256sum", "echo");

std::vector<std::string> split_at_any(std::string text, std::string_view separators) {
  std::ranges::replace_if(
      text, [&](char letter) { return separators.find(letter) != std::string::npos; }, '\0');
  return split(text, '\0');
}

// The workspace paths that the words of `command` could stand for.
void add_named_paths(const std::string& command, std::filesystem::path folder,
                     std::set<std::string>& paths) {
  for (const std::string& simple_command : split_at_any(command, ";&|()`\n")) {
    const std::vector<std::string> words = split_at_any(simple_command, " \t\"'=<>!");
    if (words.empty() || std::ranges::count(readers, words.front()) > 0) {
      continue;
    }
    if (words.front() == "cd" && words.size() == 2) {
      folder /= words.back();
      continue;
    }
    for (const std::string& word : words) {
      // A test runner takes FILE::TEST.
      const std::filesystem::path path = folder / word.substr(0, word.find("::"));
      paths.insert(path.lexically_normal().lexically_relative(workspace_mount));
    }
  }
}

std::set<std::string> paths_named_by(const CommandCheck& check, const std::string& cwd) {
  const std::filesystem::path folder = std::filesystem::path(workspace_mount) / cwd;
  std::set<std::string> paths;
  add_named_paths(check.command, folder, paths);
  for (const std::string& setup : check.setup) {
    add_named_paths(setup, folder, paths);
  }
  for (const CheckFile& file : check.files) {
    paths.erase(file.path);
  }
  return paths;
}

}  // namespace

std::optional<std::string> warn_of_test_setup(const Operation& operation,
                                              const std::vector<std::string>& test_setup_changes,
                                              const std::vector<DeclaredCheck>& checks) {
  std::set<std::string> suspects;
  for (const DeclaredCheck& declared : checks) {
    const CommandCheck* check = site_of(declared.check);
    if (check == nullptr) {
      continue;
    }
    suspects.insert(test_setup_changes.begin(), test_setup_changes.end());
    const std::set<std::string> named = paths_named_by(*check, operation.proposal.environment.cwd);
    for (const Change& change : operation.changes) {
      if (named.contains(change.path)) {
        suspects.insert(change.path);
      }
    }
  }
  if (suspects.empty()) {
    return std::nullopt;
  }
  return "the patch changes how tests are run: " + list_some({suspects.begin(), suspects.end()}) +
         "; review that before trusting the verdict, or forbid it with --protect";
}

}  // namespace provost
