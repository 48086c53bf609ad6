#include "execution/workspace/collector/overlay_walk.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <algorithm>

#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

using Kind = TreeEntry::Kind;

bool has_attribute(const TreeEntry& entry, const char* name) {
  return entry.kind() == Kind::file && fgetxattr(entry.descriptor(), name, nullptr, 0) >= 0;
}

bool is_whiteout(const TreeEntry& entry) {
  if (entry.kind() == Kind::special) {
    return S_ISCHR(entry.status().st_mode) && entry.status().st_rdev == 0;
  }
  return entry.size() == 0 && has_attribute(entry, "user.overlay.whiteout");
}

bool is_opaque(int folder) {
  char value = 0;
  return fgetxattr(folder, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

struct PendingFolder {
  std::string path;
  IgnoreRules rules;
  bool in_base = false;
  std::vector<int> uppers;  // those that have this folder, top first
  bool hides_base = false;  // what they lack here has been deleted
  bool gives_way = false;   // a file of the patch takes the place of this folder or an outer one
  std::vector<std::string> names;  // still to visit, the next one last
};

// What the upper layers together have under a name.
struct UpperEntry {
  TreeEntry entry;
  std::vector<int> folders;  // if it is a folder: the layers that it is merged from
  bool hides_base = false;
};

class Walk {
 public:
  Walk(const OpenLayers& layers, Answer& answer, const VisitFile& visit)
      : layers_(layers), answer_(answer), visit_(visit) {}

  // Depth costs neither stack nor descriptors.
  void run(const IgnoreRules& rules) {
    open_folder({.rules = rules, .in_base = true, .uppers = layers_.uppers});
    while (!stack_.empty()) {
      PendingFolder& folder = stack_.back();
      if (folder.names.empty()) {
        stack_.pop_back();
        continue;
      }
      const std::string name = std::move(folder.names.back());
      folder.names.pop_back();
      if (std::optional<PendingFolder> inner = visit_name(folder, name)) {
        open_folder(std::move(*inner));
      }
    }
  }

 private:
  void open_folder(PendingFolder folder) {
    for (std::size_t at = 0; at < folder.uppers.size(); ++at) {
      if (is_opaque(add_names(folder.uppers[at], folder).get())) {
        folder.hides_base = true;
        folder.uppers.resize(at + 1);
      }
    }
    if (folder.in_base && folder.hides_base) {
      add_names(layers_.base, folder);
    }
    std::ranges::sort(folder.names, std::greater<>());
    folder.names.erase(std::ranges::unique(folder.names).begin(), folder.names.end());
    stack_.push_back(std::move(folder));
  }

  Descriptor add_names(int layer, PendingFolder& folder) {
    Descriptor listed = open_beneath(layer, folder.path, O_RDONLY | O_DIRECTORY);
    if (!listed) {
      leave_out_unreadable(SystemError(errno, "list", shown_path(folder.path)), folder.path);
      return listed;
    }
    for (FolderEntry& entry : list_folder(listed.get())) {
      folder.names.push_back(std::move(entry.name));
    }
    return listed;
  }

  // Returns the folder to go into, if either side has one of this name.
  std::optional<PendingFolder> visit_name(const PendingFolder& folder, const std::string& name) {
    const std::string path = path_below(folder.path, name);
    if (path.size() >= PATH_MAX) {
      leave_out(path, "the path is longer than " + std::to_string(PATH_MAX - 1) + " bytes");
      return std::nullopt;
    }
    std::optional<TreeEntry> before = look(folder.in_base, layers_.base, path);
    std::optional<UpperEntry> upper = look_above(folder.uppers, path);
    if (!before || !upper) {
      return std::nullopt;
    }
    const TreeEntry* after = &upper->entry;
    if (is_git_name(name)) {
      const bool is_only_used = before->kind() == Kind::folder && after->kind() == Kind::folder;
      if (path != ".git" && !is_only_used) {
        leave_out(path, "git keeps this name for itself");
      }
      return std::nullopt;
    }
    const bool is_visited = visit_file(folder, path, *before, *after);
    if (before->kind() != Kind::folder && after->kind() != Kind::folder) {
      return std::nullopt;
    }
    std::optional<IgnoreRules> rules = folder.rules.enter(path);
    const bool gives_way = folder.gives_way || (is_visited && after->has_content());
    if (!rules) {
      warn_if_in_the_way(gives_way, path);
      return std::nullopt;
    }
    return PendingFolder{.path = path,
                         .rules = std::move(*rules),
                         .in_base = before->kind() == Kind::folder,
                         .uppers = std::move(upper->folders),
                         .hides_base = folder.hides_base || upper->hides_base,
                         .gives_way = gives_way};
  }

  std::optional<UpperEntry> look_above(const std::vector<int>& uppers, const std::string& path) {
    UpperEntry found;
    for (const int layer : uppers) {
      std::optional<TreeEntry> entry = look(true, layer, path);
      if (!entry) {
        return std::nullopt;
      }
      if (entry->kind() == Kind::absent) {
        continue;
      }
      const bool is_folder = entry->kind() == Kind::folder;
      if (found.folders.empty() && !is_whiteout(*entry)) {
        found.entry = std::move(*entry);
      }
      if (!is_folder) {
        found.hides_base = true;
        break;
      }
      found.folders.push_back(layer);
    }
    return found;
  }

  bool visit_file(const PendingFolder& folder, const std::string& path, const TreeEntry& before,
                  const TreeEntry& after) {
    const bool is_special = after.kind() == Kind::special;
    if (!before.has_content() && !after.has_content() && !is_special) {
      return false;
    }
    if (folder.rules.ignores_file(path)) {
      warn_if_in_the_way(folder.gives_way, path);
      return false;
    }
    if (is_special) {
      leave_out(path, "it is a FIFO, socket or device");
    }
    if (!before.has_content() && !after.has_content()) {
      return false;
    }
    visit_(path, before, after);
    return true;
  }

  std::optional<TreeEntry> look(bool is_there, int layer, const std::string& path) {
    try {
      return is_there ? TreeEntry(layer, path) : TreeEntry();
    } catch (const SystemError& error) {
      leave_out_unreadable(error, path);
      return std::nullopt;
    }
  }

  // The base can hold files of other users, and a live one can lose a folder at any time.
  void leave_out_unreadable(const SystemError& error, const std::string& path) {
    if (error.code() != EACCES && error.code() != ENOENT) {
      throw error;
    }
    leave_out(path, "it cannot be read");
  }

  void leave_out(const std::string& path, const std::string& reason) {
    answer_.warn_about(path, "left out of the patch because " + reason);
  }

  void warn_if_in_the_way(bool gives_way, const std::string& path) {
    if (gives_way) {
      answer_.warn_about(path,
                         "ignored, but in the way of a file of the patch, so move it away "
                         "before you apply");
    }
  }

  const OpenLayers& layers_;
  Answer& answer_;
  const VisitFile& visit_;
  std::vector<PendingFolder> stack_;
};

}  // namespace

void walk_overlay(const OpenLayers& layers, const IgnoreRules& rules, Answer& answer,
                  const VisitFile& visit) {
  Walk(layers, answer, visit).run(rules);
}

bool was_copied_up(const TreeEntry& upper_file) {
  return has_attribute(upper_file, "user.overlay.origin");
}

}  // namespace provost
