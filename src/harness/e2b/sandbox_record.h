// An E2B sandbox: a living environment of the same name, and what E2B's clients expect on top.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "harness/e2b/egress_wish.h"
#include "harness/e2b/ingress.h"

namespace provost::e2b {

inline constexpr Duration usual_timeout = std::chrono::minutes(5);
inline constexpr Duration longest_life = std::chrono::days(3650);

struct Lifecycle {
  bool pauses = false;          // at its timeout, where it would otherwise be killed
  bool keeps_processes = true;  // in that pause
  bool resumes = false;         // when it is used while paused
  Duration retention{};         // of a pause

  // How long the environment must outlast the timeout. The minute is for its start.
  Duration life_after_timeout() const { return pauses ? retention : std::chrono::minutes(1); }

  static void describe(auto& self, auto& field) {
    field("pauses", self.pauses);
    field("keeps_processes", self.keeps_processes);
    field("resumes", self.resumes);
    field("retention_ms", self.retention);
  }
};

struct SandboxRecord {
  static constexpr std::string_view kind = "sandbox";

  std::string sandbox_id;  // unique among all tenants, and not to be guessed
  std::string tenant;
  std::string environment_id;
  std::string key_mark;      // stands for a subject and its idempotency key, if it gave one
  std::string request_hash;  // of the request that made it
  std::string template_id;
  std::map<std::string, std::string> metadata;
  Time started_at;
  Time ends_at;                    // its timeout, or when it was paused
  std::optional<Time> kept_since;  // from when its retention counts; unset by a new timeout
  Duration timeout{};
  Lifecycle lifecycle;
  KeptWish egress;
  Ingress ingress;
  std::vector<std::string> token_ids;  // the latest that were given a pass for it, oldest first

  static void describe(auto& self, auto& field) {
    field("sandbox_id", self.sandbox_id);
    field("tenant", self.tenant);
    field("environment_id", self.environment_id);
    field("key_mark", self.key_mark);
    field("request_hash", self.request_hash);
    field("template_id", self.template_id);
    field("metadata", self.metadata);
    field("started_at", self.started_at);
    field("ends_at", self.ends_at);
    field("kept_since", self.kept_since);
    field("timeout_ms", self.timeout);
    field("lifecycle", self.lifecycle);
    field("egress", self.egress);
    field("ingress", self.ingress);
    field("token_ids", self.token_ids);
  }
};

// Both as they were at one moment. The environment's record is not redacted.
struct Sandbox {
  std::shared_ptr<const SandboxRecord> record;
  std::shared_ptr<const EnvironmentRecord> environment;

  const std::string& id() const { return record->sandbox_id; }
  bool is_paused() const {
    return environment->state == EnvironmentState::paused ||
           environment->state == EnvironmentState::stopped;
  }
  // Of one that is paused.
  Time expires_at() const {
    return std::min(environment->expires_at.value(),
                    record->kept_since.value_or(record->ends_at) + record->lifecycle.retention);
  }
};

// What a pass for the sandbox is issued for.
inline std::string pass_object(const std::string& sandbox_id) {
  return "sandbox " + sandbox_id;
}

}  // namespace provost::e2b
