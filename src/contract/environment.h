// Within what something ran: its boundary and its workspace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contract/environment_spec.h"

namespace provost {

struct Limit {
  std::string name;         // cpu, memory, pids, disk, output, time
  std::string value;        // as in "512 MiB"
  std::string enforced_by;  // as in "cgroup v2 memory.max"; "none" if this host cannot

  bool is_enforced() const { return enforced_by != "none"; }

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("value", self.value);
    field("enforced_by", self.enforced_by);
  }
};

// How an environment came by its sandbox, container or machine. `warm`: it was started ahead.
// `restored`: from a snapshot of its memory.
enum class Provisioning : std::uint8_t { new_sandbox, new_container, new_vm, warm, restored };
constexpr auto names_of(Provisioning) {
  return names("new_sandbox", "new_container", "new_vm", "warm", "restored");
}

// What stands between an environment and its host.
struct Boundary {
  Isolation isolation = Isolation::container;
  NetworkLevel network = NetworkLevel::none;
  std::vector<std::string> hardening;  // as in "no_new_privileges", "seccomp_allowlist"
  std::vector<Limit> limits;
  Provisioning provisioning = Provisioning::new_sandbox;
  // What only a hosted provider vouches for, as in "result". Empty elsewhere.
  std::vector<std::string> on_hosts_word;

  static void describe(auto& self, auto& field) {
    field("isolation", self.isolation);
    field("network", self.network);
    field("hardening", self.hardening);
    field("limits", self.limits);
    field("provisioning", self.provisioning);
    field("on_hosts_word", self.on_hosts_word);
  }
};

// `live`: a host folder under a copy-on-write layer. `in_place`: the host folder itself.
// `captured`: a private copy with a digest. `image`: a folder of the image.
enum class BaseKind : std::uint8_t { empty, live, in_place, captured, image };
constexpr auto names_of(BaseKind) {
  return names("empty", "live", "in_place", "captured", "image");
}

// Its owner, Run and lifetime are those of its environment.
struct Workspace {
  std::string workspace_id;
  BaseKind base = BaseKind::empty;
  std::string base_path;
  std::string persistence = "ephemeral";
  std::string base_digest;                    // of a captured base
  std::string snapshot_id;                    // that it started from
  std::vector<std::string> read_write_scope;  // the folders that can be written
  std::vector<std::string> artifact_scope;    // patterns of the files that may be kept; empty: all
  std::vector<std::string> secret_scope;      // the secrets that may be used

  static void describe(auto& self, auto& field) {
    field("workspace_id", self.workspace_id);
    field("base", self.base);
    field("base_path", self.base_path);
    field("persistence", self.persistence);
    field("base_digest", self.base_digest);
    field("snapshot_id", self.snapshot_id);
    field("read_write_scope", self.read_write_scope);
    field("artifact_scope", self.artifact_scope);
    field("secret_scope", self.secret_scope);
  }
};

}  // namespace provost
