#include "execution/workspace/patch/folder_move.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/files.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

// Returns 0 or the error code.
int rename_below(int folder, const std::string& from, const std::string& to, unsigned flags) {
  const Place source = Place::find(folder, from);
  if (!source.parent) {
    return errno;
  }
  const Place target = Place::find(folder, to);
  if (!target.parent) {
    return errno;
  }
  const auto call = [&](unsigned with) {
    return renameat2(source.parent.get(), source.name.c_str(), target.parent.get(),
                     target.name.c_str(), with) < 0
               ? errno
               : 0;
  };
  const int code = call(flags);
  if (code == EINVAL && flags == RENAME_NOREPLACE) {
    // Some network file systems take no flags.
    return status_of(target.parent.get(), target.name) ? EEXIST : call(0);
  }
  return code;
}

// Whether the code means that the folder is not as expected, rather than that the call failed.
bool is_surprise(int code) {
  return code == EEXIST || code == ENOENT || code == ENOTDIR || code == ELOOP;
}

// False if something is missing or in the way.
bool try_rename(int folder, const std::string& from, const std::string& to, unsigned flags) {
  const int code = rename_below(folder, from, to, flags);
  if (code == EINVAL && flags == RENAME_EXCHANGE) {
    throw ExchangeUnsupported();
  }
  if (code != 0 && !is_surprise(code)) {
    throw SystemError(code, "move", shown_path(from) + " to " + shown_path(to));
  }
  return code == 0;
}

bool try_make_folder(int folder, const std::string& path) {
  const Place place = Place::find(folder, path);
  if (place.parent && mkdirat(place.parent.get(), place.name.c_str(), 0777) == 0) {
    return true;
  }
  const int code = errno;
  if (!is_surprise(code)) {
    throw SystemError(code, "make the folder", shown_path(path));
  }
  return false;
}

bool exists(int folder, const std::string& path) {
  const Place place = Place::find(folder, path);
  return place.parent && status_of(place.parent.get(), place.name);
}

bool holds(int folder, const std::string& path, const std::optional<FileVersion>& version) {
  return TreeEntry(folder, path).version() == version;
}

bool holds_only_folders(int parent, const std::string& name) {
  const Descriptor folder = open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
  if (!folder) {
    return false;
  }
  return std::ranges::all_of(list_folder(folder.get()), [&](const FolderEntry& entry) {
    return entry.type == DT_DIR && holds_only_folders(folder.get(), entry.name);
  });
}

std::string keep_slot(int folder, const FolderMove& move) {
  const std::string slot_name = move.slot.substr(move.slot.rfind('/') + 1);
  const std::string name = move.path.substr(move.path.rfind('/') + 1, 128);
  std::string kept = path_below(parent_of(move.slot), name + slot_name + ".orig");
  if (!try_rename(folder, move.slot, kept, RENAME_NOREPLACE)) {
    refuse_concurrent_change(move.slot);
  }
  return kept;
}

// Moves the incoming file back into its slot, unless it has been edited.
bool withdraw(int folder, const FolderMove& move, unsigned flags) {
  if (!holds(folder, move.path, move.incoming) ||
      !try_rename(folder, move.path, move.slot, flags)) {
    return false;
  }
  if (holds(folder, move.slot, move.incoming)) {
    return true;
  }
  // It was saved between the look and the rename.
  if (!try_rename(folder, move.slot, move.path, flags)) {
    keep_slot(folder, move);
  }
  return false;
}

}  // namespace

void refuse_concurrent_change(const std::string& path) {
  throw Error(ErrorKind::conflict, shown_path(path) + " changed while the patch was being applied");
}

void make_move(int folder, const FolderMove& move) {
  bool is_made = false;
  switch (move.kind) {
    case MoveKind::take_out:
    case MoveKind::take_out_folder:
      is_made = try_rename(folder, move.path, move.slot, RENAME_NOREPLACE);
      break;
    case MoveKind::make_folder:
      is_made = try_make_folder(folder, move.path);
      break;
    case MoveKind::put_in:
      is_made = try_rename(folder, move.slot, move.path, RENAME_NOREPLACE);
      break;
    case MoveKind::exchange:
      is_made = try_rename(folder, move.slot, move.path, RENAME_EXCHANGE);
      break;
  }
  if (!is_made) {
    refuse_concurrent_change(move.path);
  }
}

bool took_what_was_expected(int folder, const FolderMove& move) {
  if (move.kind == MoveKind::take_out_folder) {
    return holds_only_folders(folder, move.slot);
  }
  return !move.outgoing || holds(folder, move.slot, move.outgoing);
}

std::optional<std::string> undo_move(int folder, const FolderMove& move) {
  const bool slot_is_filled = exists(folder, move.slot);
  switch (move.kind) {
    case MoveKind::take_out:
    case MoveKind::take_out_folder:
      if (slot_is_filled && !try_rename(folder, move.slot, move.path, RENAME_NOREPLACE)) {
        return keep_slot(folder, move);
      }
      break;
    case MoveKind::make_folder:
      // This fails, as it should, if the folder has been put to use.
      if (const Place place = Place::find(folder, move.path); place.parent) {
        unlinkat(place.parent.get(), place.name.c_str(), AT_REMOVEDIR);
      }
      break;
    case MoveKind::put_in:
      if (!slot_is_filled) {
        withdraw(folder, move, RENAME_NOREPLACE);
      }
      break;
    case MoveKind::exchange:
      if (slot_is_filled && !holds(folder, move.slot, move.incoming) &&
          !withdraw(folder, move, RENAME_EXCHANGE)) {
        return keep_slot(folder, move);
      }
      break;
  }
  return std::nullopt;
}

void clear_slot(int folder, const FolderMove& move) {
  if (const Place place = Place::find(folder, move.slot); place.parent) {
    remove_tree(place.parent.get(), place.name);
  }
}

}  // namespace provost
