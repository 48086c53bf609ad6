#include "cli/check_files.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/glob.h"
#include "base/text.h"
#include "cli/host_path.h"
#include "cli/terminal.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr std::size_t most_check_files = 10'000;

struct stat status_of_target(const std::string& path) {
  struct stat status{};
  check_call(stat(path.c_str(), &status), "read", path);
  return status;
}

class Reader {
 public:
  explicit Reader(std::vector<CheckFile>& files) : files_(files) {
    for (const CheckFile& file : files) {
      bytes_ += file.content.size();
    }
  }

  void read(const std::string& source, const std::string& destination) {
    const struct stat status = status_of_target(source);
    if (S_ISDIR(status.st_mode)) {
      read_folder(source, destination);
      return;
    }
    if (!S_ISREG(status.st_mode)) {
      refuse_input(printable(source) + " is neither a file nor a folder");
    }
    bytes_ += status.st_size;
    if (bytes_ > most_check_file_bytes) {
      refuse_input("with " + printable(source) + " the check files are over the limit of " +
                   format_size(most_check_file_bytes));
    }
    files_.push_back({destination, read_file(source), (status.st_mode & S_IXUSR) != 0});
    files_.back().validate();
    validate_count(files_.size(), most_check_files, "check files");
  }

 private:
  // A loop of symlinks ends at the kernel's limit on links in one path.
  void read_folder(const std::string& source, const std::string& destination) {
    std::vector<FolderEntry> entries = list_folder(open_folder(source).get());
    std::ranges::sort(entries, {}, &FolderEntry::name);
    for (const FolderEntry& entry : entries) {
      if (entry.name != ".git") {
        read(path_below(source, entry.name), path_below(destination, entry.name));
      }
    }
  }

  std::vector<CheckFile>& files_;
  std::size_t bytes_ = 0;
};

// Empty for the workspace itself, and nothing for a source that lies outside it.
std::optional<std::string> path_in_workspace(const CheckSource& from,
                                             const EnvironmentSpec& environment) {
  const std::optional<std::string> workspace = real_path(environment.workspace);
  const std::optional<std::string> source = real_path(from.source);
  if (!workspace || !source || !is_within(*source, *workspace)) {
    return std::nullopt;
  }
  return source == workspace ? "" : source->substr(workspace->size() + 1);
}

bool is_hidden(const std::string& path, const EnvironmentSpec& environment) {
  return std::ranges::any_of(compile_globs(environment.hide),
                             [&](const Glob& glob) { return glob.matches_all_below(path); });
}

std::string list_of(const std::set<std::string>& paths) {
  return printable(join(std::vector(paths.begin(), paths.end()), ", "));
}

}  // namespace

CheckSource parse_check_source(const std::string& text, const std::string& base) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == text.size()) {
    refuse_input("`" + printable(text) + "` is not SRC:DST, as in ../acceptance:tests");
  }
  const std::string source = absolute_path(text.substr(0, colon), base);
  std::string_view written = std::string_view(text).substr(colon + 1);
  if (is_within(written, workspace_mount)) {
    written.remove_prefix(workspace_mount.size());
  } else if (written.starts_with('/')) {
    refuse_input("the destination `" + printable(written) + "` must lie in the workspace");
  }
  std::vector<std::string> parts = split(written, '/');
  std::erase(parts, ".");
  if (!S_ISDIR(status_of_target(source).st_mode) && (parts.empty() || written.ends_with('/'))) {
    parts.push_back(source.substr(source.rfind('/') + 1));
  }
  return {source, join(parts, "/")};
}

void read_check_files(const CheckSource& from, std::vector<CheckFile>& files) {
  const std::size_t before = files.size();
  Reader(files).read(from.source, from.destination);
  if (files.size() == before) {
    refuse_input(printable(from.source) + " holds no files");
  }
}

void hide_check_source(const CheckSource& from, EnvironmentSpec& environment) {
  const std::string inside = path_in_workspace(from, environment).value_or("");
  if (!environment.write && !inside.empty() && inside != from.destination) {
    environment.hide.push_back(Glob::literal(inside));
  }
}

void remark_on_readable_sources(const std::vector<CheckSource>& sources,
                                const EnvironmentSpec& environment) {
  std::set<std::string> shown;
  std::set<std::string> hidden;
  for (const CheckSource& source : sources) {
    if (const std::optional<std::string> inside = path_in_workspace(source, environment)) {
      (is_hidden(*inside, environment) ? hidden : shown).insert(inside->empty() ? "." : *inside);
    }
  }
  if (!shown.empty()) {
    remark("the action can read these check files, since they are part of the workspace: " +
           list_of(shown));
  }
  if (!hidden.empty() && status_of(environment.workspace + "/.git") &&
      !is_hidden(".git", environment)) {
    remark(
        "these check files are hidden from the action, but what is committed to git stays "
        "readable through its history, so keep them outside the workspace: " +
        list_of(hidden));
  }
}

}  // namespace provost::cli
