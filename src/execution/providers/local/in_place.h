// What needs guarding in a folder that commands write to directly. With no overlay in between,
// these would reach beyond its plain content. Only names and modes are read, and no symlink is
// followed. Paths are relative to the folder.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace provost {

// Every `.git`, with its inode. The host's git would run the hooks and obey the config of one.
using GitEntries = std::map<std::string, ino_t>;

struct FolderSurvey {
  GitEntries git_entries;
  std::vector<std::string> set_id_files;
  std::vector<std::string> special_files;  // sockets, FIFOs and devices
};

FolderSurvey survey_folder(const std::string& folder);

// Renames each `.git` that is not among the known ones, and returns a sentence about each.
std::vector<std::string> disarm_new_git_entries(const std::string& folder, const GitEntries& known);

}  // namespace provost
