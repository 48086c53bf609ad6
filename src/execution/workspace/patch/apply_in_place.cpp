#include "execution/workspace/patch/apply_in_place.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/patch/patch.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

TreeEntry take_original(int folder, const FilePatch& file) {
  TreeEntry original(folder, file.path);
  const bool is_in_the_way =
      original.kind() == TreeEntry::Kind::obstructed || original.kind() == TreeEntry::Kind::special;
  if (is_in_the_way || original.version() != file.before) {
    throw Error(ErrorKind::conflict, shown_path(file.path) +
                                         " is not as it was when the patch was made, so the patch "
                                         "does not apply");
  }
  // A folder that gives way to a file can still hold ignored files, which no patch deletes.
  if (original.kind() != TreeEntry::Kind::absent) {
    const Place place = Place::require(folder, file.path);
    remove_tree(place.parent.get(), place.name);
  }
  return original;
}

Place make_place(int folder, const std::string& path) {
  if (Place place = Place::find(folder, path); place.parent) {
    return place;
  }
  std::string made;
  for (const std::string& name : split(parent_of(path), '/')) {
    made = path_below(made, name);
    const Place place = Place::require(folder, made);
    if (mkdirat(place.parent.get(), name.c_str(), 0777) < 0 && errno != EEXIST) {
      throw SystemError(errno, "make a folder");
    }
  }
  return Place::require(folder, path);
}

void apply_file(const Patch& patch, const FilePatch& file, int folder) {
  try {
    const TreeEntry original = take_original(folder, file);
    if (file.after) {
      const auto content = [&](const ByteSink& sink) { patch.write_result(file, original, sink); };
      create_entry(make_place(folder, file.path), file.after->mode, content, original);
    }
  } catch (const SystemError& error) {
    throw SystemError(error.code(), "patch", shown_path(file.path));
  }
}

}  // namespace

void apply_in_place(int patch_file, int folder) {
  const Patch patch(patch_file);
  // Deletions come first, because they make room for folders and files of the same names.
  for (const bool writes : {false, true}) {
    for (const FilePatch& file : patch.files()) {
      if (file.after.has_value() == writes) {
        apply_file(patch, file, folder);
      }
    }
  }
  for (const FilePatch& file : patch.files()) {
    if (!file.after) {
      remove_empty_parents(folder, file.path);
    }
  }
}

}  // namespace provost
