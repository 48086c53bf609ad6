#include "execution/workspace/collector/ignore_rules.h"

#include <fcntl.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/collector/git_library.h"

namespace provost {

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
  begin_repository("", base_git_folders(layers));
  add_ignore_file("");
}

std::optional<IgnoreRules> IgnoreRules::enter(const std::string& path) const {
  IgnoreRules inner = *this;
  inner.is_ignored_ = matches(path, true);
  if (inner.is_ignored_ && !is_tracked(path)) {
    return std::nullopt;
  }
  // From here on, no symlink lies on the way to the base's folder.
  if (open_beneath(base_, path, O_PATH | O_DIRECTORY)) {
    if (const auto folders = git_folders_of(path_below(layers_->base, path))) {
      inner.begin_repository(path, folders);
    }
    inner.add_ignore_file(path);
  }
  return inner;
}

bool IgnoreRules::ignores_file(const std::string& path) const {
  return matches(path, false) && !is_tracked(path);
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
    add_level(path, read_plain_file(file).value_or(""));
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
