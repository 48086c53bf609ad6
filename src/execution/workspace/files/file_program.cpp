#include "execution/workspace/files/file_program.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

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

class Listing {
 public:
  Listing(const FileAction& action, Inspector& inspector)
      : action_(action), inspector_(inspector) {}

  // False if a folder could not be read.
  bool print() {
    const std::string& top = action_.path;
    if (leads_to_folder(top)) {
      add_folder(open_folder(top).get(), "", 1);
    } else if (const auto status = status_of(top)) {
      add(action_.details
              ? to_json_text(inspector_.inspect(AT_FDCWD, top, *status, top))
              : to_json_text(describe_entry(AT_FDCWD, top, *status, last_part_of(top))));
    } else {
      throw SystemError(errno, "list", top);
    }
    write_all(STDOUT_FILENO, text_ + "\n]\n");
    return is_whole_;
  }

 private:
  void add(const std::string& entry) {
    text_.append(std::exchange(separator_, ",\n")).append(entry);
    if (text_.size() > 64 * kibibyte) {
      write_all(STDOUT_FILENO, std::exchange(text_, {}));
    }
  }

  void add_folder(int folder, const std::string& path, std::size_t level) {
    const bool goes_deeper = action_.depth == 0 ? action_.recursive : level < action_.depth;
    std::vector<FolderEntry> entries = list_folder(folder);
    std::ranges::sort(entries, {}, &FolderEntry::name);
    for (const FolderEntry& each : entries) {
      const auto status = status_of(folder, each.name);
      if (!status) {
        continue;
      }
      const std::string below = path_below(path, each.name);
      add(action_.details ? to_json_text(inspector_.inspect(folder, each.name, *status,
                                                            action_.path + "/" + below))
                          : to_json_text(describe_entry(folder, each.name, *status, below)));
      if (!goes_deeper || !S_ISDIR(status->st_mode)) {
        continue;
      }
      const Descriptor inner = open_beneath(folder, each.name, O_RDONLY | O_DIRECTORY);
      if (inner && level < deepest_tree) {
        add_folder(inner.get(), below, level + 1);
      } else {
        complain(inner ? "cannot list " + below + ": it lies too deep"
                       : SystemError(errno, "list", below).what());
        is_whole_ = false;
      }
    }
  }

  const FileAction& action_;
  Inspector& inspector_;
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

// Returns where it is now.
std::string move_path(FileAction action) {
  if (!status_of(action.path)) {
    throw SystemError(errno, "move", action.path);
  }
  if (action.destination.ends_with('/')) {
    action.destination += last_part_of(action.path);
  }
  const FilePlace place = FilePlace::make_way_to(action.destination);
  if (renameat(AT_FDCWD, action.path.c_str(), place.folder.get(), place.name.c_str()) == 0) {
    return action.destination;
  }
  if (errno != EXDEV) {
    throw SystemError(errno, "move " + action.path + " to", action.destination);
  }
  move_by_copying(action);
  return action.destination;
}

// False if it was there already.
bool make_folder(const std::string& path) {
  if (leads_to_folder(path)) {
    complain("the folder " + path + " is there already");
    return false;
  }
  const FilePlace place = FilePlace::make_way_to(path);
  check_call(mkdirat(place.folder.get(), place.name.c_str(), 0777), "make the folder", path);
  return true;
}

void print_details(const std::string& path, Inspector& inspector) {
  const std::optional<DetailedEntry> entry = inspector.inspect(path);
  if (!entry) {
    throw SystemError(errno == ENOTDIR ? ENOENT : errno, "find", path);
  }
  write_all(STDOUT_FILENO, to_json_text(*entry) + "\n");
}

void print_changes(const FileAction& action, Inspector& inspector) {
  watch_path(action, [&](FileEvent change, const std::string& way) {
    using enum FileEventKind;
    if (action.details) {
      const bool is_there =
          change.event == created || change.event == modified || change.event == status_changed;
      const DetailedEvent event{change, is_there ? inspector.inspect(way) : std::nullopt};
      write_all(STDOUT_FILENO, to_json_text(event) + "\n");
      return;
    }
    change.event = change.event == moved_away ? deleted : change.event;
    change.event = change.event == status_changed ? modified : change.event;
    write_all(STDOUT_FILENO, to_json_text(change) + "\n");
  });
}

FileExit carry_out(const FileAction& action, Inspector& inspector) {
  std::string made = action.path;
  switch (action.verb) {
    case FileVerb::list:
      return Listing(action, inspector).print() ? FileExit::done : FileExit::failed;
    case FileVerb::pack:
      return pack(action.path) ? FileExit::done : FileExit::failed;
    case FileVerb::stat:
      print_details(action.path, inspector);
      break;
    case FileVerb::mkdir:
      if (!make_folder(action.path)) {
        return FileExit::exists;
      }
      break;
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
      made = move_path(action);
      break;
    case FileVerb::remove:
      remove_path(action);
      break;
    case FileVerb::watch:
      print_changes(action, inspector);
      return FileExit::done;
  }
  if (action.details) {
    print_details(made, inspector);
  }
  return FileExit::done;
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

int run_file_action(std::string_view action_json, const std::string& home,
                    AccountNames read_names) {
  try {
    auto action = from_json_text<FileAction>(action_json, "the file action");
    if (!action.user.empty()) {
      action.path = with_home(action.path, home);
      action.destination = with_home(action.destination, home);
    }
    Inspector inspector(std::move(read_names));
    return static_cast<int>(carry_out(action, inspector));
  } catch (const std::exception& error) {
    complain(error.what());
    return static_cast<int>(exit_for(error));
  }
}

}  // namespace provost
