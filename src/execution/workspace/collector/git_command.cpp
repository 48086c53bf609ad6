#include "execution/workspace/collector/git_command.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "execution/workspace/patch/program_run.h"

namespace provost {
namespace {

// PATH is not searched: it can lead to folders that the action wrote.
constexpr std::array git_programs{"/usr/bin/git", "/usr/local/bin/git", "/bin/git"};

constexpr std::array git_settings{"core.hooksPath=/dev/null",     "core.fsmonitor=false",
                                  "core.bigFileThreshold=8m",     "core.commitGraph=false",
                                  "core.warnAmbiguousRefs=false", "pack.threads=1",
                                  "pack.windowMemory=16m",        "pack.deltaCacheSize=16m"};

// A git folder that is named outright needs no `safe.directory`.
void locate_repository(const GitCommand& command, ProgramRun& run) {
  const GitFolders& folders = command.folders;
  if (command.work_tree.empty()) {
    const std::string common =
        std::filesystem::path(folders.common).lexically_relative(folders.own);
    run.folder = folders.own;
    run.environment.insert(run.environment.end(),
                           {"GIT_DIR=.", "GIT_COMMON_DIR=" + common, "GIT_IMPLICIT_WORK_TREE=0"});
  } else {
    run.folder = command.work_tree;
    run.environment.insert(run.environment.end(),
                           {"GIT_DIR=" + folders.own, "GIT_COMMON_DIR=" + folders.common,
                            "GIT_WORK_TREE=" + command.work_tree});
  }
}

// Git would wait for ever to open a FIFO.
std::optional<std::string> irregular_file_in(const GitFolders& folders) {
  for (const std::string& path :
       {folders.common + "/config", folders.own + "/HEAD", folders.common + "/packed-refs"}) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
      return path.substr(path.rfind('/') + 1);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> run_git(const GitCommand& command, const ByteSink& output) {
  const auto* program =
      std::ranges::find_if(git_programs, [](const char* path) { return access(path, X_OK) == 0; });
  if (program == git_programs.end()) {
    return "there is no git in /usr/bin, /usr/local/bin or /bin";
  }
  if (const std::optional<std::string> name = irregular_file_in(command.folders)) {
    return "git's " + *name + " is no regular file";
  }
  ProgramRun run{.arguments = {*program}, .input = command.input, .timeout = command.timeout};
  for (const char* setting : git_settings) {
    run.arguments.insert(run.arguments.end(), {"-c", setting});
  }
  run.arguments.insert(run.arguments.end(), command.arguments.begin(), command.arguments.end());
  run.environment = {
      "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",    "GIT_ALLOW_PROTOCOL=none",
      "GIT_NO_LAZY_FETCH=1",         "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0",
      "GIT_TERMINAL_PROMPT=0",       "HOME=/nonexistent",        "LC_ALL=C",
      "PATH=/usr/bin:/bin"};
  locate_repository(command, run);
  const ProgramOutcome outcome = run_program(run, output);
  if (outcome.exit_code == 0) {
    return std::nullopt;
  }
  return "git " + command.arguments.front() + " failed: " + outcome.complaint;
}

}  // namespace provost
