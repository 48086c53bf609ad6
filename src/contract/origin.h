// What the names in an environment's spec stood for. The daemon works it out; no caller sends it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

// The system of a template other than `host`.
struct SystemImage {
  std::string digest;               // of the template
  std::string image_digest;         // of the OCI manifest that it goes back to
  std::vector<std::string> layers;  // keys in the provider's ImageStore, lowest first
  std::map<std::string, std::string> env;
  std::string user;  // as OCI has it: USER or USER:GROUP, by name or number; empty: root
  std::string cwd;

  static void describe(auto& self, auto& field) {
    field("digest", self.digest);
    field("image_digest", self.image_digest);
    field("layers", self.layers);
    field("env", self.env);
    field("user", self.user);
    field("cwd", self.cwd);
  }
};

struct Origin {
  std::string tenant;                // whose volumes and homes the spec means
  std::optional<SystemImage> image;  // absent: the `host` template
  // The folder of the image that is the workspace, for `image:PATH`. The spec's is then empty.
  std::string image_workspace;
  // A captured base in the provider's FileStore. The spec's workspace then only says where it came
  // from, and need not exist any more.
  std::string base_digest;
  std::string snapshot_id;                // its files start as this snapshot's
  std::vector<std::string> device_paths;  // of the slots that it holds
  // Its home and volumes are empty and end with it, as for a check or a replay.
  bool blank_volumes = false;
  // Its snapshot is from another provider, where the home and /tmp are no part of the system.
  bool has_own_home_and_tmp = false;
  std::string profile_id;
  std::string provider;  // that was chosen; it stays so for an approval, a task and a snapshot

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("image", self.image);
    field("image_workspace", self.image_workspace);
    field("base_digest", self.base_digest);
    field("snapshot_id", self.snapshot_id);
    field("device_paths", self.device_paths);
    field("blank_volumes", self.blank_volumes);
    field("has_own_home_and_tmp", self.has_own_home_and_tmp);
    field("profile_id", self.profile_id);
    field("provider", self.provider);
  }
};

}  // namespace provost
