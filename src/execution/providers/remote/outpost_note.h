// All that a later daemon must know of an environment on another provider.
#pragma once

#include <optional>
#include <string>

#include "contract/collection.h"
#include "contract/provider_exit.h"
#include "execution/providers/remote/engine.h"

namespace provost {

struct OutpostNote {
  int version = 1;
  std::string provider;
  bool is_living = false;
  EnvironmentSpec shadow;  // of the local sandbox that holds the daemon's copy of its files
  WorkspaceLayers layers;  // there
  Boundary boundary;

  std::optional<Machine> machine;
  GuestSettings guest;
  std::string gateway_folder;
  std::optional<std::uint64_t> base_space;  // of its first files, which count toward no limit
  std::string index;                        // in the machine: of the files as the copy has them
  Time filled_at;                           // of its first machine
  Time gathered_at;
  bool has_lost_files = false;  // its machine vanished with what was written after that
  // Of its last machine and of the copy, if that went while its provider was draining.
  std::optional<FilesDigest> held;
  std::optional<FilesDigest> exported;

  static void describe(auto& self, auto& field) {
    field("version", self.version, required);
    field("provider", self.provider, required);
    field("is_living", self.is_living);
    field("shadow", self.shadow);
    field("origin", self.shadow.origin);
    field("layers", self.layers);
    field("boundary", self.boundary);
    field("machine", self.machine);
    field("guest", self.guest);
    field("gateway_folder", self.gateway_folder);
    field("base_space", self.base_space);
    field("index", self.index);
    field("filled_at", self.filled_at);
    field("gathered_at", self.gathered_at);
    field("has_lost_files", self.has_lost_files);
    field("held", self.held);
    field("exported", self.exported);
  }
};

}  // namespace provost
