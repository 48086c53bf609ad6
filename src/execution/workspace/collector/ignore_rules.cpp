#include "execution/workspace/collector/ignore_rules.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/collector/git_command.h"
#include "execution/workspace/collector/git_library.h"

namespace provost {
namespace {

// Nothing also if the provider could not place the folder. Without the index, the rules would drop
// changes to tracked files.
std::optional<GitFolders> enclosing_git_folders(const WorkspaceLayers& layers) {
  const std::string& own = layers.enclosing_git_folder;
  if (own.empty() || !read_plain_file(own + "/HEAD")) {
    return std::nullopt;
  }
  const std::optional<std::string> common = read_plain_file(own + "/commondir");
  return GitFolders{
      own, common ? (std::filesystem::path(own) / trim(*common)).lexically_normal().string() : own};
}

// A submodule's `.git` file spells out a way through folders above the base, which are not there.
// Its end, from one of its `modules` on, is the way from the enclosing git folder.
std::optional<GitFolders> submodule_git_folders(const std::string& work_tree,
                                                const std::string& enclosing_git_folder) {
  constexpr std::string_view modules = "/modules/";
  const std::string content = read_plain_file(work_tree + "/.git").value_or("");
  const std::string_view pointer = trim(content).substr(0, PATH_MAX);
  for (std::size_t at = pointer.find(modules); at != std::string_view::npos;
       at = pointer.find(modules, at + 1)) {
    const std::string own = enclosing_git_folder + std::string(pointer.substr(at));
    if (status_of(own + "/HEAD")) {
      return GitFolders{own, own};
    }
  }
  return std::nullopt;
}

}  // namespace

bool TrackedPaths::reaches(const std::string& path) {
  if (!paths_) {
    paths_ = read();
    std::ranges::sort(*paths_);
  }
  const auto below = std::ranges::lower_bound(*paths_, path + '/');
  return std::ranges::binary_search(*paths_, path) ||
         (below != paths_->end() && is_within(*below, path));
}

std::vector<std::string> TrackedPaths::read() const {
  if (!folders_) {
    return {};
  }
  if (auto paths = paths_in_index(folders_->own + "/index")) {
    return std::move(*paths);
  }
  // libgit2 knows neither SHA-256 nor a split or sparse index.
  std::string listing;
  const std::optional<std::string> failure =
      run_git({.folders = *folders_, .arguments = {"ls-files", "-z"}},
              [&](std::string_view block) { listing += block; });
  if (failure) {
    answer_.warn(
        "the git index cannot be read, so files that match an ignore rule are left out "
        "of the patch even if they are tracked: " +
        *failure);
    return {};
  }
  return split(listing, '\0');
}

IgnoreRules::IgnoreRules(const WorkspaceLayers& layers, int base, Answer& answer)
    : layers_(&layers), base_(base), answer_(&answer) {
  if (begin_enclosing_repository()) {
    base_from_top_ = layers.path_in_repository;
  } else {
    begin_repository("", base_git_folders(layers));
  }
  add_ignore_file("");
}

std::optional<IgnoreRules> IgnoreRules::enter(const std::string& path) const {
  IgnoreRules inner = *this;
  inner.is_ignored_ = matches(from_top(path), true);
  if (inner.is_ignored_ && !is_tracked(from_top(path))) {
    return std::nullopt;
  }
  // From here on, no symlink lies on the way to the base's folder.
  if (open_beneath(base_, path, O_PATH | O_DIRECTORY)) {
    if (const auto folders = repository_at(path)) {
      inner.begin_repository(from_top(path), folders);
    }
    inner.add_ignore_file(path);
  }
  return inner;
}

bool IgnoreRules::ignores_file(const std::string& path) const {
  const std::string whole = from_top(path);
  return matches(whole, false) && !is_tracked(whole);
}

std::string IgnoreRules::from_top(const std::string& path) const {
  return path_below(base_from_top_, path);
}

std::optional<GitFolders> IgnoreRules::repository_at(const std::string& path) const {
  const std::string work_tree = path_below(layers_->base, path);
  std::optional<GitFolders> folders = git_folders_of(work_tree);
  if (folders || layers_->enclosing_git_folder.empty()) {
    return folders;
  }
  return submodule_git_folders(work_tree, layers_->enclosing_git_folder);
}

bool IgnoreRules::begin_enclosing_repository() {
  const std::optional<GitFolders> folders = enclosing_git_folders(*layers_);
  if (!folders) {
    return false;
  }
  begin_repository("", folders);
  const std::map<std::string, std::string>& files = layers_->enclosing_ignore_files;
  std::string folder;
  for (const std::string& name : split(layers_->path_in_repository, '/')) {
    if (const auto file = files.find(folder); file != files.end()) {
      add_level(folder, read_plain_file(file->second).value_or(""));
    }
    folder = path_below(folder, name);
    if (matches(folder, true)) {
      return false;
    }
  }
  // A rule such as `scratch/*` spares the folder, yet ignores whatever is put there.
  return folder.empty() || !matches(path_below(folder, "any name"), false) || is_tracked(folder);
}

void IgnoreRules::begin_repository(const std::string& path,
                                   const std::optional<GitFolders>& folders) {
  innermost_.reset();
  is_ignored_ = false;
  repository_prefix_ = path.empty() ? 0 : path.size() + 1;
  tracked_ = std::make_shared<TrackedPaths>(folders, *answer_);
  if (folders) {
    add_level(path, read_plain_file(folders->common + "/info/exclude").value_or(""));
  }
}

void IgnoreRules::add_level(const std::string& path, std::string_view content) {
  innermost_ =
      std::make_shared<Level>(Level{innermost_, split(path, '/').size(), IgnoreFile(content)});
}

void IgnoreRules::add_ignore_file(const std::string& path) {
  const std::string file = path_below(path_below(layers_->base, path), ".gitignore");
  // Git does not follow a symlink here either.
  if (const auto status = status_of(file); status && S_ISREG(status->st_mode)) {
    add_level(from_top(path), read_plain_file(file).value_or(""));
  }
}

bool IgnoreRules::matches(const std::string& path, bool is_folder) const {
  if (is_ignored_ || !innermost_) {
    return is_ignored_;
  }
  const std::vector<std::string> names = split(path, '/');
  for (const Level* level = innermost_.get(); level != nullptr; level = level->outer.get()) {
    if (const auto ignores =
            level->file.ignores(std::span(names).subspan(level->depth), is_folder)) {
      return *ignores;
    }
  }
  return false;
}

bool IgnoreRules::is_tracked(const std::string& path) const {
  return tracked_->reaches(path.substr(repository_prefix_));
}

}  // namespace provost
