// A sandbox's file tree while it is being planned: placements, in the order in which they are made.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "execution/providers/local/containment/plan.h"
#include "execution/providers/local/id_mapping.h"
#include "execution/providers/local/mount_table.h"

namespace provost {

// A path in the folder that commands cannot enter.
std::string private_path(std::string_view name);

// Whose the files of a host path appear to be, where the daemon is root.
enum class Owner : std::uint8_t { unchanged, sandbox_user_if_possible, sandbox_user };

class Layout {
 public:
  Layout(IdMapping& ids, std::vector<MountEntry> host_mounts)
      : ids_(ids), host_mounts_(std::move(host_mounts)) {}

  // What was added since these were last called.
  std::vector<Placement> take_placements() { return std::exchange(placements_, {}); }
  std::vector<Descriptor> take_descriptors() { return std::exchange(descriptors_, {}); }

  // Returns its place among all descriptors.
  std::size_t add_descriptor(Descriptor descriptor);
  // The same for a file with these bytes, which in the plan's JSON would take several times as
  // long.
  std::size_t add_content(std::string_view content);

  // From now on, `Owner::sandbox_user` means this user of an image, who also owns the folders that
  // are added to the storage.
  void set_image_user(Ids user) { image_user_ = user; }
  // From now on, targets outside the private folder are in the image.
  void move_into_image() { is_in_image_ = true; }
  const std::vector<Placement>& placements() const { return placements_; }

  void add(Placement placement, Owner owner = Owner::unchanged);
  void add_folder(const std::string& target);
  void add_tmpfs(const std::string& target, const std::string& options);
  void cover(const std::string& target);

  // Places a host folder for use as an overlay's lower layer.
  void add_lower_layer(const std::string& source, const std::string& target, Owner owner);

  // Read-only, top layer first. Sockets and FIFOs in an overlay lead nowhere.
  void add_read_only_overlay(const std::string& target, std::vector<std::string> layers);
  // Lays such an overlay over a host folder that is placed under its own path, if the host can,
  // and says whether it will. The folder `top_layer` adds to what is in it.
  bool cut_off_sockets(const std::string& folder, const std::string& top_layer = "");
  // Keeps what is written in the storage's folder `name`, and returns that folder.
  std::string add_writable_overlay(const std::string& target,
                                   const std::vector<std::string>& layers, const std::string& name);

 private:
  const MountEntry* find_mount_below(const std::string& folder) const;

  IdMapping& ids_;
  std::vector<MountEntry> host_mounts_;
  std::vector<Placement> placements_;
  std::vector<Descriptor> descriptors_;
  std::size_t descriptor_count_ = 0;
  std::optional<Ids> image_user_;
  bool is_in_image_ = false;
};

}  // namespace provost
