#include "execution/providers/local/unpacker/unpack.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/containment/accounts.h"
#include "execution/providers/local/unpacker/layer_archive.h"

namespace provost {
namespace {

constexpr std::string_view whiteout_prefix = ".wh.";
constexpr std::string_view opaque_marker = ".wh..wh..opq";
constexpr std::size_t longest_path = 3800;
constexpr std::size_t longest_name = 255;
constexpr std::size_t deepest_path = 256;
constexpr std::size_t most_folder_path_bytes = 256 * mebibyte;

[[noreturn]] void refuse(const std::string& name, const std::string& reason) {
  throw Error(ErrorKind::invalid, "the layer's entry " + in_backticks(name, 200) + " " + reason);
}

// An absolute path counts from the layer's top.
std::vector<std::string> safe_parts_of(const std::string& name) {
  std::vector<std::string> parts = split(name, '/');
  std::erase(parts, ".");
  if (std::ranges::count(parts, "..") > 0) {
    refuse(name, "is unsafe: its path has `..`");
  }
  const auto is_long = [](const std::string& part) { return part.size() > longest_name; };
  if (name.size() > longest_path || parts.size() > deepest_path ||
      std::ranges::any_of(parts, is_long)) {
    refuse(name, "is beyond the limits of 3800 bytes, 255 for each name, and 256 folders");
  }
  return parts;
}

bool is_marker(const std::string& name) {
  return name.starts_with(whiteout_prefix);
}

Descriptor open_inner(int folder, const std::string& path) {
  return open_beneath(folder, path, O_RDONLY | O_DIRECTORY);
}

void make_opaque(int folder) {
  check_call(fsetxattr(folder, "user.overlay.opaque", "y", 1, 0), "mark a folder as opaque");
}

struct Attributes {
  mode_t mode = S_IFDIR | 0755;
  unsigned uid = 0;
  unsigned gid = 0;
  timespec modified{};
  bool is_implied = true;
};

Attributes attributes_of(const ArchiveEntry& entry) {
  const auto inside = [](std::int64_t id) {
    return id >= 0 && id < id_count ? static_cast<unsigned>(id) : nobody_id;
  };
  return {entry.mode, inside(entry.uid), inside(entry.gid), entry.modified, false};
}

class Unpacker {
 public:
  Unpacker(int archive, int top, const UnpackOptions& options)
      : archive_(archive, options.most_bytes), top_(top), options_(options) {}

  Unpacked run() {
    while (const std::optional<ArchiveEntry> entry = archive_.next()) {
      count_entry();
      add(*entry);
    }
    return {archive_.finish(), bytes_, finish_folders(), entries_};
  }

 private:
  void count_entry() {
    if (++entries_ > options_.most_entries) {
      throw Error(ErrorKind::invalid,
                  "the layer has more than " + std::to_string(options_.most_entries) + " entries");
    }
  }

  void add(const ArchiveEntry& entry) {
    std::vector<std::string> parts = safe_parts_of(entry.name);
    if (parts.empty()) {
      if (!S_ISDIR(entry.mode) || entry.hard_link) {
        refuse(entry.name, "is unsafe: it would replace the top folder");
      }
      return;
    }
    const std::string name = std::move(parts.back());
    parts.pop_back();
    // Such folders are the bookkeeping of aufs.
    if (options_.has_whiteouts && std::ranges::any_of(parts, is_marker)) {
      return;
    }
    enter(parts, entry.name);
    if (options_.has_whiteouts && name == opaque_marker) {
      make_opaque(parent_.get());
    } else if (options_.has_whiteouts && is_marker(name)) {
      add_whiteout(name.substr(whiteout_prefix.size()), entry.name);
    } else if (entry.hard_link) {
      add_hard_link(name, entry);
    } else if (S_ISDIR(entry.mode)) {
      add_folder(name, attributes_of(entry));
    } else {
      add_leaf(name, entry);
    }
  }

  // Makes this folder `parent_`.
  void enter(const std::vector<std::string>& parts, const std::string& entry_name) {
    std::string path = join(parts, "/");
    if (parent_ && path == parent_path_) {
      return;
    }
    parent_path_ = std::move(path);
    parent_ = open_inner(top_, parent_path_);
    if (parent_) {
      return;
    }
    parent_path_.clear();
    parent_ = duplicate(top_);
    for (const std::string& name : parts) {
      const auto status = status_of(parent_.get(), name);
      if (!status || S_ISCHR(status->st_mode)) {
        count_entry();
        add_folder(name, {});
      } else if (!S_ISDIR(status->st_mode)) {
        refuse(entry_name, S_ISLNK(status->st_mode) ? "is unsafe: its path leads through a symlink"
                                                    : "lies below a file");
      }
      parent_path_ = path_below(parent_path_, name);
      parent_ = open_inner(parent_.get(), name);
      check_call(parent_.get(), "open", printable(parent_path_));
    }
  }

  // A whiteout is about the lower layers, and leaves what this one has.
  void add_whiteout(const std::string& name, const std::string& entry_name) {
    if (name.empty() || name == "." || name == "..") {
      refuse(entry_name, "is unsafe: it is a whiteout of no file");
    }
    const auto status = status_of(parent_.get(), name);
    if (status && S_ISDIR(status->st_mode)) {
      make_opaque(open_inner(parent_.get(), name).get());
    } else if (!status && !is_marker(name)) {
      check_call(mknodat(parent_.get(), name.c_str(), S_IFCHR, 0), "make", printable(entry_name));
      // Without this, overlayfs lists the whiteouts of a folder that no other layer has.
      check_call(fsetxattr(parent_.get(), "user.overlay.origin", "", 0, 0), "mark a folder");
    }
  }

  void add_folder(const std::string& name, const Attributes& attributes) {
    const std::string path = path_below(parent_path_, name);
    const auto status = status_of(parent_.get(), name);
    if (!status || !S_ISDIR(status->st_mode)) {
      remove_tree(parent_.get(), name);
      check_call(mkdirat(parent_.get(), name.c_str(), 0700), "make", printable(path));
      if (status) {
        make_opaque(open_inner(parent_.get(), name).get());
      }
    }
    if (folders_.insert_or_assign(path, attributes).second) {
      folder_path_bytes_ += path.size();
    }
    if (folder_path_bytes_ > most_folder_path_bytes) {
      throw Error(ErrorKind::invalid, "the paths of the layer's folders take more than 256 MiB");
    }
  }

  void add_hard_link(const std::string& name, const ArchiveEntry& entry) {
    const std::string target = join(safe_parts_of(*entry.hard_link), "/");
    const bool is_itself = target == path_below(parent_path_, name);
    if (!is_itself) {
      remove_tree(parent_.get(), name);
    }
    const Descriptor folder = open_inner(top_, parent_of(target));
    const std::string target_name = target.substr(target.rfind('/') + 1);
    const auto status = folder ? status_of(folder.get(), target_name) : std::nullopt;
    if (!status || S_ISDIR(status->st_mode) || S_ISCHR(status->st_mode)) {
      refuse(entry.name, "is unsafe: it is a hard link to " + in_backticks(*entry.hard_link, 200) +
                             ", which is no file of this layer");
    }
    if (!is_itself) {
      check_call(linkat(folder.get(), target_name.c_str(), parent_.get(), name.c_str(), 0), "link",
                 printable(entry.name));
    }
  }

  void add_leaf(const std::string& name, const ArchiveEntry& entry) {
    const int parent = parent_.get();
    remove_tree(parent, name);
    if (S_ISREG(entry.mode)) {
      // Holes count, since copying the file up may fill them.
      if (entry.size > options_.most_bytes - bytes_) {
        throw Error(ErrorKind::invalid,
                    "the layer is larger than " + format_size(options_.most_bytes));
      }
      bytes_ += entry.size;
      const Descriptor file = open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
      archive_.write_content(check_call(file.get(), "make", printable(entry.name)));
    } else if (S_ISLNK(entry.mode)) {
      if (entry.symlink.empty() || entry.symlink.size() > longest_path) {
        refuse(entry.name, "is a symlink whose target is empty or beyond 3800 bytes");
      }
      check_call(symlinkat(entry.symlink.c_str(), parent, name.c_str()), "make",
                 printable(entry.name));
    } else if (S_ISFIFO(entry.mode)) {
      check_call(mkfifoat(parent, name.c_str(), 0600), "make", printable(entry.name));
    } else {
      return;
    }
    set_attributes(parent, name, attributes_of(entry));
  }

  void set_attributes(int parent, const std::string& name, const Attributes& attributes) const {
    if (options_.keeps_owners) {
      check_call(
          fchownat(parent, name.c_str(), attributes.uid, attributes.gid, AT_SYMLINK_NOFOLLOW),
          "set the owner of", printable(name));
    }
    if (!S_ISLNK(attributes.mode)) {
      const mode_t kept = S_ISDIR(attributes.mode) ? 07777 : 0777;
      check_call(fchmodat(parent, name.c_str(), attributes.mode & kept, 0), "set the mode of",
                 printable(name));
    }
    const std::array times{attributes.modified, attributes.modified};
    check_call(utimensat(parent, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW),
               "set the time of", printable(name));
  }

  // Last and from the inside out, since writing in a folder needs its mode and changes its time.
  std::vector<std::string> finish_folders() const {
    std::vector<std::string> implied;
    std::size_t implied_bytes = 0;
    for (const auto& [path, attributes] : folders_ | std::views::reverse) {
      const Descriptor parent = open_inner(top_, parent_of(path));
      const std::string name = path.substr(path.rfind('/') + 1);
      const auto status = parent ? status_of(parent.get(), name) : std::nullopt;
      if (!status || !S_ISDIR(status->st_mode)) {
        continue;  // a later entry has replaced it
      }
      set_attributes(parent.get(), name, attributes);
      if (attributes.is_implied) {
        implied_bytes += implied.emplace_back(path).size() + 1;
      }
    }
    if (implied_bytes > longest_implied_list) {
      throw Error(ErrorKind::invalid,
                  "the paths of the folders for which the layer has no entry take over 16 MiB");
    }
    return implied;
  }

  LayerArchive archive_;
  int top_;
  UnpackOptions options_;
  std::uint64_t entries_ = 0;
  std::uint64_t bytes_ = 0;
  std::map<std::string, Attributes> folders_;
  std::size_t folder_path_bytes_ = 0;
  std::string parent_path_;  // of the current entry
  Descriptor parent_;
};

}  // namespace

Unpacked unpack(int archive, int folder, const UnpackOptions& options) {
  return Unpacker(archive, folder, options).run();
}

}  // namespace provost
