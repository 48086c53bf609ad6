// What the collector is asked and what it answers.
//
// The collector is `provostd collect`. It runs inside an environment, after the action's processes
// are gone, with a CollectRequest as JSON on standard input and frames on standard output: for each
// item an `item` frame and its `data` frames, then any `changes` frames, then one `summary`. The
// daemon takes the answer as untrusted input.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "contract/artifact.h"
#include "contract/verdict.h"

namespace provost {

inline constexpr std::size_t most_changes = 200'000;
inline constexpr std::size_t most_kept_files = 10'000;
inline constexpr std::uint64_t largest_patched_file = gibibyte;

// Where the collector finds things. The provider fills this in.
struct WorkspaceLayers {
  std::string merged;   // the workspace as the action left it
  std::string base;     // the workspace as the action found it; empty when written in place
  std::string changes;  // the overlay's upper folder: whiteouts and user.overlay.opaque
  // The same of the snapshots that lie between the base and `changes`, lowest first.
  std::vector<std::string> earlier_changes;
  // The base's git folder and, for a linked worktree, the repository's common one, as they were.
  // Empty when the base is no repository.
  std::string base_git_folder;
  std::string base_git_common_folder;
  // For a base that is part of a repository whose git folder lies outside it: that git folder, the
  // base's path in the repository (empty at its top), and the ignore files above the base, each by
  // the path of its folder in the repository.
  std::string enclosing_git_folder;
  std::string path_in_repository;
  std::map<std::string, std::string> enclosing_ignore_files;
  // With hidden paths, `base` is a view with times of its own. This is then the folder behind it,
  // of which only the times are read.
  std::string unhidden_base;
  // What changed in a live base at or after this time is a conflict.
  Time mounted_at;

  static void describe(auto& self, auto& field) {
    field("merged", self.merged);
    field("base", self.base);
    field("changes", self.changes);
    field("earlier_changes", self.earlier_changes);
    field("base_git_folder", self.base_git_folder);
    field("base_git_common_folder", self.base_git_common_folder);
    field("enclosing_git_folder", self.enclosing_git_folder);
    field("path_in_repository", self.path_in_repository);
    field("enclosing_ignore_files", self.enclosing_ignore_files);
    field("unhidden_base", self.unhidden_base);
    field("mounted_at", self.mounted_at);
  }
};

struct CollectRequest {
  WorkspaceLayers layers;
  bool patch = false;                  // make the patch, its originals and the bundle
  std::vector<std::string> artifacts;  // patterns of regular files to keep, ignored or not
  std::vector<std::string> files;      // exact paths to keep; a missing one is no warning
  std::vector<std::string> junit;      // patterns of reports to count and keep
  bool show_packed = false;            // send `packed` frames
  bool show_binary_files = false;      // send at least those for the patch

  static void describe(auto& self, auto& field) {
    field("layers", self.layers);
    field("patch", self.patch);
    field("artifacts", self.artifacts);
    field("files", self.files);
    field("junit", self.junit);
    field("show_packed", self.show_packed);
    field("show_binary_files", self.show_binary_files);
  }
};

enum class CollectFrame : std::uint8_t {
  item = 1,  // a CollectedItem
  data,      // more bytes of the last item
  changes,   // an array of Change
  summary,   // a CollectSummary
  packed,    // among `data`: the plain bytes of what the item is about to hold compressed;
             // each file of a patch starts a new one
};

struct CollectedItem {
  ArtifactKind kind = ArtifactKind::file;  // file, patch, originals or bundle
  std::string path;

  static void describe(auto& self, auto& field) {
    field("kind", self.kind);
    field("path", self.path);
  }
};

struct CollectSummary {
  std::vector<std::string> warnings;
  // Paths in the patch that change how tests are run, such as package.json with other scripts.
  std::vector<std::string> test_setup_changes;
  // Of the requested `files`, those that exist but are no regular file or lie behind a symlink.
  std::vector<std::string> irregular_files;
  std::optional<TestCounts> tests;  // absent if no JUnit report could be read

  static void describe(auto& self, auto& field) {
    field("warnings", self.warnings);
    field("test_setup_changes", self.test_setup_changes);
    field("irregular_files", self.irregular_files);
    field("tests", self.tests);
  }
};

}  // namespace provost
