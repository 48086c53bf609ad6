// The record of an environment and of its workspace: where something ran, and within what.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/environment_spec.h"

namespace provost {

enum class EnvironmentState : std::uint8_t {
  provisioning,
  started,
  ready,
  paused,
  stopped,
  quarantined,  // its files are kept because they could not be saved
  failed,
  destroyed,
};
constexpr auto names_of(EnvironmentState) {
  return names("provisioning", "started", "ready", "paused", "stopped", "quarantined", "failed",
               "destroyed");
}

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

// What stands between an environment and its host.
struct Boundary {
  Isolation isolation = Isolation::container;
  NetworkLevel network = NetworkLevel::none;
  std::vector<std::string> hardening;  // as in "no_new_privileges", "seccomp_allowlist"
  std::vector<Limit> limits;

  static void describe(auto& self, auto& field) {
    field("isolation", self.isolation);
    field("network", self.network);
    field("hardening", self.hardening);
    field("limits", self.limits);
  }
};

// `live`: a host folder under a copy-on-write layer. `in_place`: the host folder itself.
enum class BaseKind : std::uint8_t { empty, live, in_place };
constexpr auto names_of(BaseKind) {
  return names("empty", "live", "in_place");
}

// Its owner, Run and lifetime are those of its environment.
struct Workspace {
  std::string workspace_id;
  BaseKind base = BaseKind::empty;
  std::string base_path;
  std::string persistence = "ephemeral";

  static void describe(auto& self, auto& field) {
    field("workspace_id", self.workspace_id);
    field("base", self.base);
    field("base_path", self.base_path);
    field("persistence", self.persistence);
  }
};

enum class Purpose : std::uint8_t { action, check };
constexpr auto names_of(Purpose) {
  return names("action", "check");
}

struct EnvironmentRecord {
  std::string environment_id;
  std::string tenant;
  std::string subject;
  std::string run_id;
  std::string operation_id;  // the one that made it
  Purpose purpose = Purpose::action;
  EnvironmentState state = EnvironmentState::provisioning;
  std::string provider;
  std::string template_digest;
  EnvironmentSpec spec;
  Workspace workspace;
  Boundary boundary;
  Time created_at;
  std::optional<Time> ready_at;
  std::optional<Time> destroyed_at;
  std::optional<std::string> problem;  // why it failed, is quarantined, or could not be destroyed

  static void describe(auto& self, auto& field) {
    field("environment_id", self.environment_id);
    field("tenant", self.tenant);
    field("subject", self.subject);
    field("run_id", self.run_id);
    field("operation_id", self.operation_id);
    field("purpose", self.purpose);
    field("state", self.state);
    field("provider", self.provider);
    field("template_digest", self.template_digest);
    field("spec", self.spec);
    field("workspace", self.workspace);
    field("boundary", self.boundary);
    field("created_at", self.created_at);
    field("ready_at", self.ready_at);
    field("destroyed_at", self.destroyed_at);
    field("problem", self.problem);
  }
};

}  // namespace provost
