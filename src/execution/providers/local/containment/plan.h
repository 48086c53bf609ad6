// Everything that a new sandbox's first process needs to contain itself. The daemon works the plan
// out; the process only follows it.
//
// It comes in two `set_up` frames. The SystemPlan knows nothing of any proposal, so it can be
// carried out ahead of time. The WorkspacePlan finishes the sandbox. Each is answered with
// `ready` or `failed`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/guest_protocol.h"

namespace provost {

// The one user inside. The same number is its group.
inline constexpr unsigned sandbox_uid = 1000;

// Holds the layers of the workspace. Commands cannot enter it; the guest and the collector can.
inline constexpr std::string_view private_folder = "/.provost";

// An image's files, as the root of its commands.
inline constexpr std::string_view image_root = "/.provost/root";

// The exit code by which a helper says that its input is at fault.
inline constexpr int helper_refusal = 200;

// A user and a group.
struct Ids {
  unsigned uid = sandbox_uid;
  unsigned gid = sandbox_uid;

  bool operator==(const Ids&) const = default;
  static void describe(auto& self, auto& field) {
    field("uid", self.uid, required);
    field("gid", self.gid, required);
  }
};

enum class PlacementKind : std::uint8_t {
  host_path,    // `source` on the host
  inner_path,   // `source`, placed earlier, once more
  file_system,  // a new one of type `source`, with `options`
  folder,
  symlink,       // to `source`
  file,          // with the content `source`, or that of the descriptor `tree`
  replacement,   // the file `source`, placed earlier, over the file at the target if there is one
  covering,      // something empty over what is at the target, if commands could reach that
  hiding_layer,  // whiteouts for all in the folder `source` that matches `WorkspacePlan::hide`
  inner_folder,  // like `inner_path`, but only the folder itself is read-only, not its mounts
  unmounting,
  handover,  // all at and below the target that belongs to the uid `source` goes to `owner`
};
constexpr auto names_of(PlacementKind) {
  return names("host_path", "inner_path", "file_system", "folder", "symlink", "file", "replacement",
               "covering", "hiding_layer", "inner_folder", "unmounting", "handover");
}

// One thing in the sandbox's file tree. Missing folders on the way to `target` are made.
struct Placement {
  PlacementKind kind = PlacementKind::folder;
  std::string target;
  std::string source;
  std::string options;
  bool writable = false;
  bool optional = false;  // the sandbox is as safe and nearly as useful without it
  // For what the daemon has opened itself: its place among all descriptors sent.
  std::optional<std::size_t> tree;
  bool in_image = false;  // the target is below `image_root`, by way of the image's symlinks
  // For a folder, a file or a symlink.
  std::optional<Ids> owner;
  std::optional<unsigned> mode;

  static void describe(auto& self, auto& field) {
    field("kind", self.kind, required);
    field("target", self.target);
    field("source", self.source);
    field("options", self.options);
    field("writable", self.writable);
    field("optional", self.optional);
    field("tree", self.tree);
    field("in_image", self.in_image);
    field("owner", self.owner);
    field("mode", self.mode);
  }
};

struct SystemPlan {
  std::size_t cgroup_files = 0;  // the first descriptors: cgroup v1 `tasks` files to join
  bool drop_groups = false;
  std::vector<Placement> placements;
  std::vector<int> processors;  // empty: all

  static void describe(auto& self, auto& field) {
    field("cgroup_files", self.cgroup_files);
    field("drop_groups", self.drop_groups);
    field("placements", self.placements);
    field("processors", self.processors);
  }
};

struct HelperPlan {
  std::vector<std::string> argv;
  std::size_t streams = 0;  // the first of its three standard descriptors, among all sent

  static void describe(auto& self, auto& field) {
    field("argv", self.argv);
    field("streams", self.streams);
  }
};

struct WorkspacePlan {
  std::vector<Placement> placements;
  std::vector<std::string> hide;
  bool needs_network = false;  // set-up fails if connections cannot be captured
  GuestSettings guest;
  std::optional<HelperPlan> helper;  // runs in place of a guest

  static void describe(auto& self, auto& field) {
    field("placements", self.placements);
    field("hide", self.hide);
    field("needs_network", self.needs_network);
    field("guest", self.guest);
    field("helper", self.helper);
  }
};

}  // namespace provost
