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

enum class PlacementKind : std::uint8_t {
  host_path,    // `source` on the host
  inner_path,   // `source`, placed earlier, once more
  file_system,  // a new one of type `source`, with `options`
  folder,
  symlink,      // to `source`
  file,         // with the content `source`, or that of the descriptor `tree`
  replacement,  // the file `source`, placed earlier, over the file at the target if there is one
  covering,     // something empty over what is at the target, if commands could reach that
  hiding_layer  // whiteouts for all in the folder `source` that matches `WorkspacePlan::hide`
};
constexpr auto names_of(PlacementKind) {
  return names("host_path", "inner_path", "file_system", "folder", "symlink", "file", "replacement",
               "covering", "hiding_layer");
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

  static void describe(auto& self, auto& field) {
    field("kind", self.kind, required);
    field("target", self.target);
    field("source", self.source);
    field("options", self.options);
    field("writable", self.writable);
    field("optional", self.optional);
    field("tree", self.tree);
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

struct WorkspacePlan {
  std::vector<Placement> placements;
  std::vector<std::string> hide;
  bool needs_network = false;  // set-up fails if connections cannot be captured
  GuestSettings guest;

  static void describe(auto& self, auto& field) {
    field("placements", self.placements);
    field("hide", self.hide);
    field("needs_network", self.needs_network);
    field("guest", self.guest);
  }
};

}  // namespace provost
