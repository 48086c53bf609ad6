#include "execution/workspace/patch/apply_plan.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

using Kind = TreeEntry::Kind;

class Planner {
 public:
  Planner(const Patch& patch, int folder, const std::optional<ThreeWay>& three_way)
      : patch_(patch), folder_(folder), three_way_(three_way) {}

  ApplyPlan plan() && {
    for (const FilePatch& file : patch_.files()) {
      consider(file);
    }
    // A file that already has its new content has changed too, unless all of them do.
    if (!three_way_ && !plan_.edits.empty()) {
      for (const FilePatch* file : done_) {
        refuse(*file, file->after ? "already has its new content" : "has been deleted");
      }
    }
    std::ranges::sort(plan_.obstacles, {}, &Obstacle::path);
    return std::move(plan_);
  }

 private:
  void consider(const FilePatch& file) {
    const TreeEntry current(folder_, file.path);
    if (const std::optional<std::string> reason = obstruction(file, current)) {
      refuse(file, *reason);
      return;
    }
    const std::optional<FileVersion> version = current.version();
    if (version == file.before) {
      Edit edit{{file.path, version, file.after}};
      edit.replaces_folder = current.kind() == Kind::folder;
      edit.write = from_patch(file);
      plan_.edits.push_back(std::move(edit));
    } else if (version == file.after) {
      done_.push_back(&file);
    } else if (!version) {
      refuse(file, current.kind() == Kind::folder ? "is now a folder" : "has been deleted");
    } else if (!file.before) {
      refuse(file, "already exists, with other content");
    } else if (three_way_ && file.after) {
      merge(file, current, *version, *three_way_);
    } else {
      refuse(file, file.after ? "has changed" : "has changed, and the patch deletes it");
    }
  }

  // What is in the way, other than the file's own content.
  std::optional<std::string> obstruction(const FilePatch& file, const TreeEntry& current) const {
    if (current.kind() == Kind::special) {
      return "is now a FIFO, socket or device";
    }
    if (current.kind() == Kind::obstructed) {
      std::string blocker = parent_of(file.path);
      while (!blocker.empty() && TreeEntry(folder_, blocker).kind() == Kind::obstructed) {
        blocker = parent_of(blocker);
      }
      // If the patch has that path too, it is judged there.
      if (patch_.find(blocker) == nullptr) {
        return "lies behind " + shown_path(blocker) + ", which is a file or a symlink";
      }
    }
    if (current.kind() == Kind::folder && !file.before) {
      if (const std::optional<std::string> stray = stray_file_below(file.path)) {
        return "is a folder that holds " + shown_path(*stray) + ", which the patch does not delete";
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> stray_file_below(const std::string& top) const {
    std::vector<std::string> pending{top};
    while (!pending.empty()) {
      std::string path = std::move(pending.back());
      pending.pop_back();
      const Descriptor listed = open_beneath(folder_, path, O_RDONLY | O_DIRECTORY);
      if (!listed) {
        return path;
      }
      for (const FolderEntry& entry : list_folder(listed.get())) {
        std::string below = path_below(path, entry.name);
        if (entry.type == DT_DIR && !is_git_name(entry.name)) {
          pending.push_back(std::move(below));
        } else if (patch_.find(below) == nullptr) {
          return below;
        }
      }
    }
    return std::nullopt;
  }

  // Content and mode are merged apart: for each, the side that changed it wins.
  void merge(const FilePatch& file, const TreeEntry& current, const FileVersion& yours,
             const ThreeWay& three_way) {
    const FileVersion& original = file.before.value();
    const FileVersion& theirs = file.after.value();
    if (original.mode == FileMode::symlink || theirs.mode == FileMode::symlink ||
        yours.mode == FileMode::symlink) {
      refuse(file, "has changed, and symlinks cannot be merged");
      return;
    }
    FileVersion result{theirs.mode == original.mode ? yours.mode : theirs.mode, yours.blob_id};
    Edit edit{{file.path, yours}};
    edit.is_merged = true;
    if (yours.blob_id == original.blob_id) {
      result.blob_id = theirs.blob_id;
      edit.write = from_patch(file);
    } else if (theirs.blob_id == original.blob_id || theirs.blob_id == yours.blob_id) {
      edit.write = [](const TreeEntry& entry, const ByteSink& sink) { entry.read(sink); };
    } else if (std::optional<std::string> text = merge_text(file, current, three_way)) {
      result.blob_id = blob_id_of(*text);
      edit.write = [merged = std::move(*text)](const TreeEntry&, const ByteSink& sink) {
        sink(merged);
      };
    } else {
      return;
    }
    if (result != yours) {
      edit.after = result;
      plan_.edits.push_back(std::move(edit));
    }
  }

  std::optional<std::string> merge_text(const FilePatch& file, const TreeEntry& current,
                                        const ThreeWay& three_way) {
    const std::optional<std::string> original =
        three_way.originals.find(file.before.value().blob_id);
    if (!original || file.body != FilePatch::Body::hunks || current.size() > largest_text_file) {
      refuse(file, "has changed, and binary or very large files cannot be merged");
      return std::nullopt;
    }
    std::optional<std::string> merged =
        three_way.merge({*original, current.bytes(), patch_.patched_text(file, *original)});
    if (!merged) {
      refuse(file, "has changes that conflict with those of the patch");
    }
    return merged;
  }

  decltype(Edit::write) from_patch(const FilePatch& file) const {
    return [&patch = patch_, &file](const TreeEntry& current, const ByteSink& sink) {
      patch.write_result(file, current, sink);
    };
  }

  void refuse(const FilePatch& file, std::string reason) {
    plan_.obstacles.push_back({file.path, std::move(reason)});
  }

  const Patch& patch_;
  int folder_;
  const std::optional<ThreeWay>& three_way_;
  ApplyPlan plan_;
  std::vector<const FilePatch*> done_;
};

}  // namespace

ApplyPlan plan_apply(const Patch& patch, int folder, const std::optional<ThreeWay>& three_way) {
  return Planner(patch, folder, three_way).plan();
}

}  // namespace provost
