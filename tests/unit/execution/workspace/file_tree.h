// Whole folders as values, for tests that compare one with another.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <ostream>
#include <string>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/patch/program_run.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

struct TreeFile {
  std::string content;
  FileMode mode = FileMode::regular;

  bool operator==(const TreeFile&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const TreeFile& file) {
    return out << name_of(file.mode) << ' ' << abbreviate(printable(file.content), 200);
  }
};

using FileTree = std::map<std::string, TreeFile>;

inline void write_tree(const std::string& folder, const FileTree& tree) {
  make_folders(folder, 0755);
  for (const auto& [name, file] : tree) {
    const std::string path = path_below(folder, name);
    make_folders(parent_of(path), 0755);
    if (file.mode == FileMode::symlink) {
      std::filesystem::create_symlink(file.content, path);
    } else {
      write_file(path, file.content, file.mode == FileMode::executable ? 0755 : 0644);
    }
  }
}

// Without folders, and without what is in the top .git.
inline FileTree read_tree(const std::string& folder) {
  FileTree tree;
  const Descriptor top = open_folder(folder);
  for (const auto& found : std::filesystem::recursive_directory_iterator(folder)) {
    const std::string path = found.path().string().substr(folder.size() + 1);
    if (const TreeEntry entry(top.get(), path); entry.has_content() && !is_within(path, ".git")) {
      tree[path] = {entry.bytes(), entry.mode()};
    }
  }
  return tree;
}

inline Descriptor file_holding(std::string_view bytes) {
  Descriptor file(memfd_create("test", MFD_CLOEXEC));
  write_all(file.get(), bytes);
  return file;
}

struct ShellOutcome {
  bool succeeded = false;
  std::string output;  // with standard error
};

inline ShellOutcome try_shell(const std::string& folder, const std::string& script,
                              std::string_view input = {}) {
  const ProgramRun run{
      .arguments = {"/bin/sh", "-ec", "exec 2>&1\n" + script},
      .environment = {"PATH=/usr/local/bin:/usr/bin:/bin", "GIT_CONFIG_GLOBAL=/dev/null",
                      "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + parent_of(folder),
                      "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.test"},
      .folder = folder,
      .input = input};
  ShellOutcome outcome;
  outcome.succeeded =
      run_program(run, [&](std::string_view block) { outcome.output += block; }).exit_code == 0;
  return outcome;
}

inline std::string shell(const std::string& folder, const std::string& script,
                         std::string_view input = {}) {
  const ShellOutcome outcome = try_shell(folder, script, input);
  EXPECT_TRUE(outcome.succeeded) << script << '\n' << outcome.output;
  return outcome.output;
}

// The message of the Error that `action` throws; empty if it throws none.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace provost
