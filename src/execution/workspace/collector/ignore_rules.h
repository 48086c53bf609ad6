// Which paths stay out of the patch. Only the base is read, so the action cannot hide a change.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "execution/workspace/collector/answer.h"
#include "execution/workspace/collector/git_folders.h"
#include "execution/workspace/collector/ignore_file.h"

namespace provost {

// The paths in a repository's index, which is read when it is first needed.
class TrackedPaths {
 public:
  TrackedPaths(std::optional<GitFolders> folders, Answer& answer)
      : folders_(std::move(folders)), answer_(answer) {}

  // Whether the index has this path or one below it.
  bool reaches(const std::string& path);

 private:
  std::vector<std::string> read() const;

  std::optional<GitFolders> folders_;
  Answer& answer_;
  std::optional<std::vector<std::string>> paths_;  // sorted
};

// The rules that hold inside one folder. As in git, a repository inside the base has its own, and
// those of a repository around the base hold too, unless they ignore the base as a whole.
class IgnoreRules {
 public:
  // For the top. The arguments must outlive these rules and all that come from them.
  IgnoreRules(const WorkspaceLayers& layers, int base, Answer& answer);

  // For the folder at `path`, which lies directly inside this one. Nothing if it is ignored and
  // holds no tracked file.
  std::optional<IgnoreRules> enter(const std::string& path) const;

  // For a file that lies directly inside this folder.
  bool ignores_file(const std::string& path) const;

 private:
  struct Level {
    std::shared_ptr<const Level> outer;
    std::size_t depth = 0;
    IgnoreFile file;
  };

  // These take paths in the base.
  std::string from_top(const std::string& path) const;
  std::optional<GitFolders> repository_at(const std::string& path) const;
  void add_ignore_file(const std::string& path);

  // Returns whether its rules are to be used.
  bool begin_enclosing_repository();

  // These take paths from the top of the enclosing repository, or of the base if there is none.
  void begin_repository(const std::string& path, const std::optional<GitFolders>& folders);
  void add_level(const std::string& path, std::string_view content);
  bool matches(const std::string& path, bool is_folder) const;
  bool is_tracked(const std::string& path) const;

  const WorkspaceLayers* layers_;
  int base_;
  Answer* answer_;
  std::string_view base_from_top_;
  std::shared_ptr<const Level> innermost_;
  std::shared_ptr<TrackedPaths> tracked_;
  std::size_t repository_prefix_ = 0;  // the bytes of a path that lead to its repository
  bool is_ignored_ = false;
};

}  // namespace provost
