// A sandbox's file tree while it is being planned: placements, in the order in which they are made.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "execution/providers/local/id_mapping.h"
#include "execution/providers/local/mount_table.h"
#include "execution/providers/local/planner.h"

namespace provost {

// A path in the folder that commands cannot enter.
std::string private_path(std::string_view name);

// Whose the files of a host path appear to be, where the daemon is root.
enum class Owner : std::uint8_t { unchanged, sandbox_user_if_possible, sandbox_user };

class Layout {
 public:
  Layout(IdMapping& ids, PlannedSandbox& planned) : ids_(ids), planned_(planned) {}

  void add(Placement placement, Owner owner = Owner::unchanged);
  void add_folder(const std::string& target);
  void add_tmpfs(const std::string& target, const std::string& options);
  void cover(const std::string& target);

  // Places a host folder for use as an overlay's lower layer.
  void add_lower_layer(const std::string& source, const std::string& target, Owner owner);

  // Read-only, top layer first. Sockets and FIFOs in an overlay lead nowhere.
  void add_read_only_overlay(const std::string& target, std::vector<std::string> layers);
  // Keeps what is written in the storage's folder `name`, and returns that folder.
  std::string add_writable_overlay(const std::string& target,
                                   const std::vector<std::string>& layers, const std::string& name);

 private:
  IdMapping& ids_;
  PlannedSandbox& planned_;
  std::vector<MountEntry> host_mounts_;
};

}  // namespace provost
