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
  EnvironmentFolder(const std::string& parent, const std::string& name)
      : path_(parent + "/" + name) {}

  const std::string& path() const { return path_; }
  std::string files() const { return path_ + "/files"; }

  bool exists() const;
  // False if its sandbox kept them in memory.
  bool holds_files() const;

  // Keeps what is there already.
  void create(const std::vector<std::string>& cgroups) const;
  // Mounts of its files follow.
  void move_to(const EnvironmentFolder& destination) const;

  void make_files_folder(uid_t owner, gid_t group) const;
  void note_guest(const Process& guest) const;
  void note_cgroup(const std::string& cgroup) const;

  // Of a living environment: where its guest waits for a daemon, and what that daemon must know.
  std::string guest_socket() const { return path_ + "/guest.sock"; }
  std::string guest_record() const { return path_ + "/guest.json"; }

  // When the workspace was first mounted, which is now if it never was.
  Time note_mount() const;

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
