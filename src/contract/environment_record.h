// The record of an environment, which is kept after it is gone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/environment.h"
#include "contract/living_terms.h"
#include "contract/restore.h"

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

enum class Purpose : std::uint8_t { action, check, living, build };
constexpr auto names_of(Purpose) {
  return names("action", "check", "living", "build");
}

struct PublishedPort {
  std::uint16_t port = 0;       // inside
  std::uint16_t host_port = 0;  // on the host's loopback
  std::string url;

  static void describe(auto& self, auto& field) {
    field("port", self.port);
    field("host_port", self.host_port);
    field("url", self.url);
  }
};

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

  // The rest is for a living environment.
  LivingTerms terms;
  std::optional<Time> expires_at;  // the end of its hard lifetime
  std::vector<PublishedPort> ports;
  std::vector<RestoreFinding> findings;  // why its last restore may not go on
  // Holds all that it had changed when it was destroyed.
  std::optional<std::string> final_operation_id;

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
    field("origin", self.spec.origin);
    LivingTerms::describe(self.terms, field);
    field("expires_at", self.expires_at);
    field("ports", self.ports);
    field("findings", self.findings);
    field("final_operation_id", self.final_operation_id);
  }
};

}  // namespace provost
