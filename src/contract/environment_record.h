// The record of an environment, which is kept after it is gone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/environment.h"
#include "contract/living_terms.h"
#include "contract/operation.h"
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

  std::string image_digest;  // for the `host` template, the template's
  std::string os;
  std::optional<double> cpu;               // absent: all processors
  std::optional<std::uint64_t> memory_mb;  // absent: no limit is enforced
  std::string network_policy_version;
  std::string identity_binding;           // TENANT/SUBJECT, with whose authority it acts
  std::optional<Duration> time_to_ready;  // of its latest start
  Identity identity;  // the whole of its subject, as of the last time that it gave the authority

  // The rest is for a living environment.
  LivingTerms terms;
  std::optional<Time> expires_at;  // the end of its hard lifetime
  std::vector<PublishedPort> ports;
  std::vector<RestoreFinding> findings;  // why its last restore may not go on
  // Holds all that it had changed when it was destroyed.
  std::optional<std::string> final_operation_id;
  std::optional<std::string> final_snapshot_id;   // with Persistence::snapshot
  std::optional<std::string> start_operation_id;  // the latest run of `terms.start`
  std::optional<std::string> forked_from;
  bool has_had_cdp_client = false;  // since its latest start; no script may read a cookie then
  std::optional<Time> started_at;   // when its latest start was asked for
  std::optional<Time> last_active_at;
  // Together, the time for which it had processes.
  Duration idle_time{};
  Duration busy_time{};
  Circumstances circumstances;
  std::optional<std::string> stop_reason;
  // Set when its clean-up begins, which from then on is only ever resumed.
  std::optional<std::string> end_reason;
  bool discard = false;          // the clean-up saves nothing
  std::vector<TraceStep> trace;  // of the clean-up

  bool is_gone() const {
    return state == EnvironmentState::destroyed || state == EnvironmentState::failed;
  }
  // For messages: its name, or else its id.
  const std::string& title() const { return terms.name.empty() ? environment_id : terms.name; }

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
    field("image_digest", self.image_digest);
    field("os", self.os);
    field("cpu", self.cpu);
    field("memory_mb", self.memory_mb);
    field("network_policy_version", self.network_policy_version);
    field("identity_binding", self.identity_binding);
    field("identity", self.identity);
    field("time_to_ready_ms", self.time_to_ready);
    LivingTerms::describe(self.terms, field);
    field("expires_at", self.expires_at);
    field("ports", self.ports);
    field("findings", self.findings);
    field("final_operation_id", self.final_operation_id);
    field("final_snapshot_id", self.final_snapshot_id);
    field("start_operation_id", self.start_operation_id);
    field("forked_from", self.forked_from);
    field("has_had_cdp_client", self.has_had_cdp_client);
    field("started_at", self.started_at);
    field("last_active_at", self.last_active_at);
    field("idle_ms", self.idle_time);
    field("busy_ms", self.busy_time);
    field("circumstances", self.circumstances);
    field("stop_reason", self.stop_reason);
    field("end_reason", self.end_reason);
    field("discard", self.discard);
    field("trace", self.trace);
  }
};

}  // namespace provost
