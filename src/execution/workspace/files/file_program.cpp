#include "execution/workspace/files/file_program.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/text.h"
#include "execution/workspace/files/file_contents.h"
#include "execution/workspace/files/folder_watch.h"
#include "execution/workspace/files/place.h"
#include "execution/workspace/files/tree_packer.h"
#include "execution/workspace/files/tree_unpacker.h"

namespace provost {
namespace {

void complain(std::string_view message) {
  const std::string line = "provost: " + printable(message) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

FileEntry describe_entry(int folder, const std::string& name, const struct stat& status,
                         std::string path) {
  const std::int64_t seconds = std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, 9'000'000'000);
  FileEntry entry{.path = std::move(path),
                  .type = S_ISDIR(status.st_mode) ? FileType::folder : FileType::other,
                  .mode = fmt::format("{:04o}", status.st_mode & 07777),
                  .modified_at = Time(std::chrono::seconds(seconds) +
                                      std::chrono::microseconds(status.st_mtim.tv_nsec / 1000))};
  if (S_ISREG(status.st_mode)) {
    entry.type = FileType::file;
    entry.size = status.st_size;
  } else if (S_ISLNK(status.st_mode)) {
    entry.type = FileType::symlink;
    entry.target = read_link(folder, name);
  }
  return entry;
}

class Listing {
 public:
  // False if a folder could not be read.
  bool print(const FileAction& action) {
    if (leads_to_folder(action.path)) {
      add_folder(open_folder(action.path).get(), "", action.recursive ? deepest_tree : 0);
    } else if (const auto status = status_of(action.path)) {
      add(describe_entry(AT_FDCWD, action.path, *status, last_part_of(action.path)));
    } else {
      throw SystemError(errno, "list", action.path);
    }
    write_all(STDOUT_FILENO, text_ + "\n]\n");
    return is_whole_;
  }

 private:
  void add(const FileEntry& entry) {
    text_.append(std::exchange(separator_, ",\n")).append(to_json_text(entry));
    if (text_.size() > 64 * kibibyte) {
      write_all(STDOUT_FILENO, std::exchange(text_, {}));
    }
  }

  void add_folder(int folder, const std::string& path, std::size_t depth_left) {
    std::vector<FolderEntry> entries = list_folder(folder);
    std::ranges::sort(entries, {}, &FolderEntry::name);
    for (const FolderEntry& each : entries) {
      const auto status = status_of(folder, each.name);
      if (!status) {
        continue;
      }
      const std::string below = path_below(path, each.name);
      add(describe_entry(folder, each.name, *status, below));
      if (depth_left == 0 || !S_ISDIR(status->st_mode)) {
        continue;
      }
      const Descriptor inner = open_beneath(folder, each.name, O_RDONLY | O_DIRECTORY);
      if (inner && depth_left > 1) {
        add_folder(inner.get(), below, depth_left - 1);
      } else {
        complain(inner ? "cannot list " + below + ": it lies too deep"
                       : SystemError(errno, "list", below).what());
        is_whole_ = false;
      }
    }
  }

  std::string text_ = "[";
  std::string_view separator_ = "\n";
  bool is_whole_ = true;
};

// False if something was left out.
bool pack(const std::string& path) {
  bool is_whole = true;
  TreePacker packer(path, [&](const std::string& why) {
    complain(why);
    is_whole = false;
  });
  for (std::string_view bytes = packer.next(); !bytes.empty(); bytes = packer.next()) {
    write_all(STDOUT_FILENO, bytes);
  }
  return is_whole;
}

void unpack(const std::string& path) {
  TreeUnpacker unpacker(path);
  unpacker.feed_from(STDIN_FILENO);
  unpacker.finish();
}

void remove_path(const FileAction& action) {
  const auto status = status_of(action.path);
  if (!status) {
    throw SystemError(errno, "remove", action.path);
  }
  if (last_part_of(action.path) == ".") {
    throw Error(ErrorKind::conflict, "will not remove " + action.path + "; give the folder's name");
  }
  const std::string path = action.path.substr(0, action.path.find_last_not_of('/') + 1);
  if (std::remove(path.c_str()) == 0) {
    return;
  }
  if (errno != ENOTEMPTY || !action.recursive) {
    throw SystemError(errno, "remove", action.path);
  }
  const FilePlace place = FilePlace::make_way_to(path);
  remove_tree(place.folder.get(), place.name);
}

// Between two file systems, such as /tmp and the workspace, a rename is a copy.
void move_by_copying(const FileAction& action) {
  if (leads_to_folder(action.destination)) {
    check_call(rmdir(action.destination.c_str()), "replace", action.destination);
  }
  TreePacker packer(action.path,
                    [](const std::string& why) { throw Error(why + "; nothing was removed"); });
  TreeUnpacker unpacker(action.destination.substr(0, action.destination.find_last_not_of('/') + 1));
  for (std::string_view bytes = packer.next(); !bytes.empty(); bytes = packer.next()) {
    unpacker.feed(bytes);
  }
  unpacker.finish();
  remove_path({.path = action.path, .recursive = true});
}

void move_path(FileAction action) {
  if (!status_of(action.path)) {
    throw SystemError(errno, "move", action.path);
  }
  if (action.destination.ends_with('/')) {
    action.destination += last_part_of(action.path);
  }
  const FilePlace place = FilePlace::make_way_to(action.destination);
  if (renameat(AT_FDCWD, action.path.c_str(), place.folder.get(), place.name.c_str()) == 0) {
    return;
  }
  if (errno != EXDEV) {
    throw SystemError(errno, "move " + action.path + " to", action.destination);
  }
  move_by_copying(action);
}

// False if it was done only in part.
bool carry_out(const FileAction& action) {
  switch (action.verb) {
    case FileVerb::list:
      return Listing().print(action);
    case FileVerb::pack:
      return pack(action.path);
    case FileVerb::unpack:
      unpack(action.path);
      break;
    case FileVerb::read:
      read_out_file(action, STDOUT_FILENO);
      break;
    case FileVerb::write:
      write_file_from(action, STDIN_FILENO);
      break;
    case FileVerb::edit:
      edit_file(action);
      break;
    case FileVerb::move:
      move_path(action);
      break;
    case FileVerb::remove:
      remove_path(action);
      break;
    case FileVerb::watch:
      watch_path(action.path, action.recursive, [](const FileEvent& event) {
        write_all(STDOUT_FILENO, to_json_text(event) + "\n");
      });
      break;
  }
  return true;
}

FileExit exit_for(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  const auto* system = dynamic_cast<const SystemError*>(&error);
  const int code = system != nullptr ? system->code() : 0;
  const ErrorKind kind = known != nullptr ? known->kind() : ErrorKind::internal;
  if (code == ENOENT || kind == ErrorKind::not_found) {
    return FileExit::not_found;
  }
  if (code == EACCES || code == EPERM || code == EROFS) {
    return FileExit::forbidden;
  }
  const bool is_in_the_way =
      code == EEXIST || code == ENOTEMPTY || code == EISDIR || code == ENOTDIR;
  return is_in_the_way || kind == ErrorKind::conflict ? FileExit::conflict : FileExit::failed;
}

}  // namespace

int run_file_action(std::string_view action_json) {
  try {
    const bool is_whole = carry_out(from_json_text<FileAction>(action_json, "the file action"));
    return static_cast<int>(is_whole ? FileExit::done : FileExit::failed);
  } catch (const std::exception& error) {
    complain(error.what());
    return static_cast<int>(exit_for(error));
  }
}

}  // namespace provost
