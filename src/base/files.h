// Files and folders. Paths are byte strings; `folder` arguments are open descriptors.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/units.h"

namespace provost {

Descriptor open_file(const std::string& path, int flags, mode_t mode = 0600);
Descriptor open_folder(const std::string& path);

// Opens `path` below `folder` without following any symlink or leaving the folder. On failure the
// result is empty and errno says why.
Descriptor open_beneath(int folder, const std::string& path, int flags, mode_t mode = 0);

// The entry itself, not what a symlink points to. Nothing if it cannot be reached.
std::optional<struct stat> status_of(const std::string& path);
std::optional<struct stat> status_of(int folder, const std::string& path);

// Absolute, with every symlink resolved. Nothing, with errno set, if that fails.
std::optional<std::string> real_path(const std::string& path);
std::string read_link(int folder, const std::string& path);

// Whether `path` is `folder` or lies below it. Both must be normalised.
bool is_within(std::string_view path, std::string_view folder);
std::string parent_of(std::string_view path);

// `name` below `folder`, which is empty for the top.
std::string path_below(std::string_view folder, std::string_view name);

std::string read_file(const std::string& path, std::size_t limit = 16 * mebibyte);
std::optional<std::string> read_file_if_present(const std::string& path,
                                                std::size_t limit = 16 * mebibyte);
void write_file(const std::string& path, std::string_view bytes, mode_t mode = 0600);

// After a crash the path holds all the old bytes or all the new ones.
void replace_file_durably(const std::string& path, std::string_view bytes, mode_t mode = 0600);
void sync_folder(const std::string& path);

// Makes the folder and any missing parents.
void make_folders(const std::string& path, mode_t mode = 0700);

struct FolderEntry {
  std::string name;
  unsigned char type = 0;  // DT_DIR, DT_REG and so on; never DT_UNKNOWN for an entry that exists
};

// In no particular order, without "." and "..".
std::vector<FolderEntry> list_folder(int folder);

// Removes a tree that hostile code may have built: of any depth, with any permissions. Follows no
// symlink. A missing path is no error.
void remove_tree(const std::string& path);
void remove_tree(int parent, const std::string& path);

}  // namespace provost
