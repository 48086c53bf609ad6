// An environment's place on the host's disk: the files that its commands wrote, and a note of what
// else it holds on the host. The note is written first, so a later daemon can always clean up.
#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "execution/providers/local/process.h"

namespace provost {

class EnvironmentFolder {
 public:
  EnvironmentFolder(const std::string& all_environments, const std::string& environment_id)
      : path_(all_environments + "/" + environment_id) {}

  std::string files() const { return path_ + "/files"; }

  // Keeps what is there already. Returns when the folder was first made.
  Time create(const std::vector<std::string>& cgroups) const;
  void make_files_folder(uid_t owner, gid_t group) const;
  void note_guest(const Process& guest) const;

  // Ends the noted processes and removes the noted cgroups.
  void release_host() const;
  // The files were written without syncs; after this they survive a loss of power.
  void sync() const;
  void remove() const;

 private:
  std::string note_file() const { return path_ + "/note"; }
  std::vector<std::string> noted(std::string_view kind) const;
  void note(const std::string& lines) const;

  std::string path_;
};

}  // namespace provost
