#include "execution/providers/local/in_place.h"

#include <dirent.h>
#include <fcntl.h>

#include <cstdio>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"

namespace provost {

namespace {

std::string disarm(int top, const std::string& path) {
  const std::string suffix = "-" + new_id("disarmed");
  const Descriptor parent = open_beneath(top, parent_of(path), O_RDONLY | O_DIRECTORY);
  const auto rename = [&] {
    return renameat(parent.get(), ".git", parent.get(), (".git" + suffix).c_str()) == 0 ? 0 : errno;
  };
  int failure = rename();
  // The command may have made the folder read-only.
  if (const auto status = status_of(parent.get(), ""); failure == EACCES && status) {
    fchmod(parent.get(), status->st_mode | S_IWUSR);
    failure = rename();
    fchmod(parent.get(), status->st_mode);
  }
  return failure == 0 ? "--write does not let a command make a .git, so it is now " + path + suffix
                      : std::string(SystemError(failure, "disarm the new", path).what()) +
                            "; remove it before you run git there";
}

}  // namespace

FolderSurvey survey_folder(const std::string& folder) {
  FolderSurvey survey;
  const Descriptor top = open_folder(folder);
  std::vector<std::string> pending{""};
  while (!pending.empty()) {
    const std::string prefix = std::move(pending.back());
    pending.pop_back();
    const Descriptor inner = open_beneath(top.get(), prefix, O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry : inner ? list_folder(inner.get()) : std::vector<FolderEntry>{}) {
      const std::string path = prefix + entry.name;
      const auto status = status_of(inner.get(), entry.name);
      if (!status) {
        continue;
      }
      if (entry.name == ".git") {
        survey.git_entries.emplace(path, status->st_ino);
      } else if (entry.type == DT_DIR) {
        pending.push_back(path + "/");
      } else if (entry.type != DT_REG && entry.type != DT_LNK) {
        survey.special_files.push_back(path);
      } else if ((status->st_mode & (S_ISUID | S_ISGID)) != 0) {
        survey.set_id_files.push_back(path);
      }
    }
  }
  return survey;
}

std::vector<std::string> disarm_new_git_entries(const std::string& folder,
                                                const GitEntries& known) {
  // By inode, because a command may have moved the folder around one.
  std::set<ino_t> known_inodes;
  for (const auto& [path, inode] : known) {
    known_inodes.insert(inode);
  }
  const Descriptor top = open_folder(folder);
  std::vector<std::string> remarks;
  for (const auto& [path, inode] : survey_folder(folder).git_entries) {
    if (!known_inodes.contains(inode)) {
      remarks.push_back(disarm(top.get(), path));
    }
  }
  return remarks;
}

}  // namespace provost
