#include "execution/workspace/files/folder_watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>

#include <array>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "execution/workspace/files/place.h"
#include "execution/workspace/files/staged_file.h"

namespace provost {
namespace {

// The kernel counts watches for each user of the host, so one must not take them all.
constexpr std::size_t most_folders = 20'000;
constexpr std::uint32_t arrivals = IN_CREATE | IN_MOVED_TO;
constexpr std::uint32_t departures = IN_DELETE | IN_MOVED_FROM;
constexpr std::uint32_t wanted =
    arrivals | departures | IN_MODIFY | IN_ATTRIB | IN_ONLYDIR | IN_EXCL_UNLINK;

class Watch {
 public:
  Watch(const FileAction& action, const WatchReport& report)
      : top_(action.path), recursive_(action.recursive), details_(action.details), report_(report) {
    const std::string& path = action.path;
    if (!status_of(path)) {
      throw SystemError(errno, "watch", path);
    }
    // Editors replace a file, so it is its name that is watched.
    if (!leads_to_folder(path)) {
      const std::size_t slash = path.rfind('/');
      top_ = slash == std::string::npos ? "." : path.substr(0, slash + 1);
      only_ = last_part_of(path);
      recursive_ = false;
    }
    add("", false);
    report_({FileEventKind::watching, path}, path);
  }

  void run() {
    std::array<char, 64 * kibibyte> block{};
    while (!folders_.empty()) {
      const std::size_t size = read_some(events_.get(), block);
      for (std::size_t at = 0; at < size;) {
        inotify_event event{};
        std::memcpy(&event, &block[at], sizeof event);
        take(event, event.len > 0 ? &block[at + sizeof event] : "");
        at += sizeof event + event.len;
      }
    }
  }

 private:
  void report(const FileEvent& event) const { report_(event, top_ + "/" + event.path); }

  // What is in a new folder may have come before its watch did.
  void add(const std::string& first, bool is_new) {
    for (std::vector waiting{first}; !waiting.empty();) {
      const std::string folder = std::move(waiting.back());
      waiting.pop_back();
      for (const FolderEntry& entry : add_one(folder)) {
        if (is_new) {
          report({FileEventKind::created, path_below(folder, entry.name)});
        }
        if (entry.type == DT_DIR) {
          waiting.push_back(path_below(folder, entry.name));
        }
      }
    }
  }

  // Returns the entries that are to be looked at.
  std::vector<FolderEntry> add_one(const std::string& folder) {
    if (folders_.size() == most_folders) {
      throw Error(ErrorKind::too_large, "cannot watch more than " + std::to_string(most_folders) +
                                            " folders; choose one further down");
    }
    const std::string path = top_ + "/" + folder;
    const int number = inotify_add_watch(events_.get(), path.c_str(), wanted | IN_DONT_FOLLOW);
    if (number < 0 && !folder.empty() && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) {
      return {};
    }
    folders_[check_call(number, "watch", path)] = folder;
    numbers_[folder] = number;
    const Descriptor opened(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return recursive_ && opened ? list_folder(opened.get()) : std::vector<FolderEntry>();
  }

  void forget(const std::string& folder) {
    const auto drop = [&](auto first, auto end) {
      for (auto each = first; each != end; ++each) {
        inotify_rm_watch(events_.get(), each->second);
        folders_.erase(each->second);
      }
      numbers_.erase(first, end);
    };
    drop(numbers_.lower_bound(folder), numbers_.upper_bound(folder));
    // `0` is the character after `/`.
    drop(numbers_.lower_bound(folder + "/"), numbers_.lower_bound(folder + "0"));
  }

  void take(const inotify_event& event, const std::string& name) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      report({FileEventKind::overflow, ""});
    }
    if ((event.mask & IN_IGNORED) != 0) {
      folders_.erase(event.wd);
    }
    const auto folder = folders_.find(event.wd);
    if (is_temporary_file_name(name)) {
      replacement_ = event.cookie == 0 ? replacement_ : event.cookie;
      return;
    }
    if (folder == folders_.end() || name.empty() || (!only_.empty() && name != only_)) {
      return;
    }
    const std::string path = path_below(folder->second, name);
    const bool leads_further = recursive_ && (event.mask & IN_ISDIR) != 0;
    if ((event.mask & arrivals) != 0) {
      const bool is_replaced = details_ && event.cookie != 0 && event.cookie == replacement_;
      report({is_replaced ? FileEventKind::modified : FileEventKind::created, path});
      if (leads_further) {
        add(path, true);
      }
    } else if ((event.mask & departures) != 0) {
      report({(event.mask & IN_DELETE) != 0 ? FileEventKind::deleted : FileEventKind::moved_away,
              path});
      forget(path);
    } else if ((event.mask & IN_MODIFY) != 0) {
      report({FileEventKind::modified, path});
    } else if (!name.starts_with('#') || status_of(top_ + "/" + path)) {
      // The kernel calls a file that has no name yet #INODE.
      report({FileEventKind::status_changed, path});
    }
  }

  std::string top_;
  std::string only_;  // the one name that counts; empty: all
  bool recursive_;
  bool details_;
  std::uint32_t replacement_ = 0;  // marks the latest rename of a staged file
  const WatchReport& report_;
  Descriptor events_{check_call(inotify_init1(IN_CLOEXEC), "start watching")};
  std::map<int, std::string> folders_;
  std::map<std::string, int> numbers_;
};

}  // namespace

void watch_path(const FileAction& action, const WatchReport& report) {
  Watch(action, report).run();
}

}  // namespace provost
