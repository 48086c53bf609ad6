#include "execution/workspace/collector/kept_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/glob.h"
#include "contract/validation.h"
#include "execution/workspace/collector/junit.h"

namespace provost {
namespace {

using Kind = TreeEntry::Kind;

struct Pattern {
  std::string text;
  Glob glob;
  bool is_junit = false;
  bool has_matched = false;
};

std::uint64_t hole_bytes_of(const TreeEntry& file) {
  std::uint64_t data = 0;
  off_t end = 0;
  for (off_t start = 0; (start = lseek(file.descriptor(), end, SEEK_DATA)) >= 0;) {
    end = check_call(lseek(file.descriptor(), start, SEEK_HOLE), "look for holes in a file");
    data += end - start;
  }
  return file.size() - std::min(data, file.size());
}

class Keeper {
 public:
  Keeper(const std::string& workspace, Answer& answer)
      : workspace_(open_folder(workspace)), answer_(answer) {}

  void keep_exact(const std::string& path) {
    validate_workspace_path(path, "the file");
    const std::optional<TreeEntry> entry = look(path);
    const bool is_missing =
        entry && (entry->kind() == Kind::absent || lies_behind_file(*entry, path));
    if (!is_missing && !(entry && entry->kind() == Kind::file && keep(path, *entry))) {
      result_.irregular_files.push_back(path);
    }
  }

  void keep_matching(std::vector<Pattern> patterns) {
    std::vector<std::string> pending{""};
    while (!patterns.empty() && !pending.empty()) {
      const std::string folder = std::move(pending.back());
      pending.pop_back();
      for (const FolderEntry& entry : sorted_entries(folder)) {
        std::string path = path_below(folder, entry.name);
        const auto may_match = [&](const Pattern& each) { return each.glob.may_match_below(path); };
        if (entry.name == ".git" || !std::ranges::any_of(patterns, may_match)) {
          continue;
        }
        if (path.size() >= PATH_MAX) {
          pass_over(path, "the path is longer than " + std::to_string(PATH_MAX - 1) + " bytes");
        } else if (entry.type == DT_DIR) {
          pending.push_back(std::move(path));
        } else {
          consider(path, patterns);
        }
      }
    }
    for (const Pattern& pattern : patterns) {
      if (!pattern.has_matched) {
        answer_.warn_about(pattern.text, pattern.is_junit ? "no file matches the JUnit pattern"
                                                          : "no file matches the artifact pattern");
      }
    }
  }

  KeptFiles result() && { return std::move(result_); }

 private:
  // Below a regular file there is nothing; behind a symlink, there may be anything.
  bool lies_behind_file(const TreeEntry& entry, std::string path) const {
    Kind kind = entry.kind();
    if (kind != Kind::obstructed) {
      return false;
    }
    while (kind == Kind::obstructed) {
      path = parent_of(path);
      kind = TreeEntry(workspace_.get(), path).kind();
    }
    return kind == Kind::file;
  }

  std::vector<FolderEntry> sorted_entries(const std::string& path) {
    const Descriptor folder = open_beneath(workspace_.get(), path, O_RDONLY | O_DIRECTORY);
    if (!folder) {
      pass_over(path, "it cannot be read");
      return {};
    }
    std::vector<FolderEntry> entries = list_folder(folder.get());
    std::ranges::sort(entries, {}, &FolderEntry::name);
    return entries;
  }

  void consider(const std::string& path, std::vector<Pattern>& patterns) {
    bool is_wanted = false;
    bool is_report = false;
    for (Pattern& pattern : patterns) {
      if (pattern.glob.matches(path)) {
        pattern.has_matched = true;
        is_wanted = true;
        is_report = is_report || pattern.is_junit;
      }
    }
    const std::optional<TreeEntry> entry = is_wanted ? look(path) : std::nullopt;
    if (!entry) {
      return;
    }
    if (entry->kind() != Kind::file) {
      pass_over(path, entry->kind() == Kind::symlink ? "it is a symlink" : "it is no regular file");
    } else if (keep(path, *entry) && is_report) {
      count(path, *entry);
    }
  }

  std::optional<TreeEntry> look(const std::string& path) {
    try {
      return TreeEntry(workspace_.get(), path);
    } catch (const SystemError&) {
      pass_over(path, "it cannot be read");
      return std::nullopt;
    }
  }

  bool keep(const std::string& path, const TreeEntry& file) {
    if (kept_.contains(path)) {
      return true;
    }
    const std::uint64_t holes = hole_bytes_of(file);
    if (holes > most_kept_hole_bytes - hole_bytes_) {
      pass_over(path, "sparse files may have at most " + format_size(most_kept_hole_bytes) +
                          " of holes in all");
      return false;
    }
    if (kept_.size() == most_kept_files || file.size() > most_kept_bytes - bytes_) {
      pass_over(path, "of the limit of " + std::to_string(most_kept_files) + " files and " +
                          format_size(most_kept_bytes) +
                          " in all; use narrower patterns, or keep an archive");
      return false;
    }
    hole_bytes_ += holes;
    bytes_ += file.size();
    kept_.insert(path);
    file.read(answer_.begin_item(ArtifactKind::file, path));
    return true;
  }

  void count(const std::string& path, const TreeEntry& report) {
    const std::optional<TestCounts> counts = count_tests(report);
    if (!counts) {
      answer_.warn_about(path, "not counted because it cannot be read as a JUnit report");
      return;
    }
    const TestCounts earlier = result_.tests.value_or(TestCounts());
    result_.tests = {earlier.total + counts->total, earlier.failed + counts->failed,
                     earlier.skipped + counts->skipped};
  }

  void pass_over(const std::string& path, const std::string& reason) {
    answer_.warn_about(path, "not kept because " + reason);
  }

  Descriptor workspace_;
  Answer& answer_;
  KeptFiles result_;
  std::set<std::string> kept_;
  std::uint64_t bytes_ = 0;
  std::uint64_t hole_bytes_ = 0;
};

}  // namespace

KeptFiles collect_files(const CollectRequest& request, Answer& answer) {
  std::vector<Pattern> patterns;
  patterns.reserve(request.artifacts.size() + request.junit.size());
  for (const std::string& text : request.artifacts) {
    patterns.push_back({text, Glob(text)});
  }
  for (const std::string& text : request.junit) {
    patterns.push_back({.text = text, .glob = Glob(text), .is_junit = true});
  }
  Keeper keeper(request.layers.merged, answer);
  for (const std::string& path : std::set(request.files.begin(), request.files.end())) {
    keeper.keep_exact(path);
  }
  keeper.keep_matching(std::move(patterns));
  return std::move(keeper).result();
}

}  // namespace provost
