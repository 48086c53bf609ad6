// What callers send to the routes of living environments, and the record of a snapshot.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "contract/restore.h"

namespace provost {

struct EnvironmentRequest {
  std::string operation_id;  // sent again, it gives the first environment
  EnvironmentSpec spec;
  LivingTerms terms;
  bool accept_changes = false;  // go on from a snapshot in spite of findings

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    EnvironmentSpec::describe(self.spec, field);
    LivingTerms::describe(self.terms, field);
    field("accept_changes", self.accept_changes);
  }
};

// What is not named stays as it is.
struct EnvironmentUpdate {
  Grants grant;                     // added; a level or a limit replaces the present one
  std::vector<std::string> revoke;  // network rules, and names of secrets and keys
  std::vector<std::string> publish;
  std::vector<std::uint16_t> unpublish;
  std::optional<Duration> idle_ttl;
  std::optional<Duration> hard_ttl;  // counted from its creation
  bool replace_grants = false;       // it keeps none that it has, and has only `grant`

  static void describe(auto& self, auto& field) {
    Grants::describe(self.grant, field);
    field("revoke", self.revoke);
    field("publish", self.publish);
    field("unpublish", self.unpublish);
    field("idle_ttl_ms", self.idle_ttl);
    field("hard_ttl_ms", self.hard_ttl);
    field("replace_grants", self.replace_grants);
  }
};

struct ResumeRequest {
  bool accept_changes = false;

  static void describe(auto& self, auto& field) { field("accept_changes", self.accept_changes); }
};

enum class SnapshotMode : std::uint8_t { filesystem, memory };
constexpr auto names_of(SnapshotMode) {
  return names("filesystem", "memory");
}

struct SnapshotRequest {
  SnapshotMode mode = SnapshotMode::filesystem;

  static void describe(auto& self, auto& field) { field("mode", self.mode); }
};

// What is not given is as the parent has it, except its name and the host's side of its ports.
struct ForkRequest {
  LivingTerms terms;
  bool accept_changes = false;

  static void describe(auto& self, auto& field) {
    LivingTerms::describe(self.terms, field);
    field("accept_changes", self.accept_changes);
  }
};

struct SnapshotRecord {
  std::string snapshot_id;
  std::string environment_id;
  std::string tenant;
  std::string subject;
  SnapshotMode mode = SnapshotMode::filesystem;
  EnvironmentSpec spec;
  LivingTerms terms;
  Circumstances circumstances;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::uint64_t copied_bytes = 0;
  Time created_at;

  static void describe(auto& self, auto& field) {
    field("snapshot_id", self.snapshot_id);
    field("environment_id", self.environment_id);
    field("tenant", self.tenant);
    field("subject", self.subject);
    field("mode", self.mode);
    field("spec", self.spec);
    field("origin", self.spec.origin);
    field("terms", self.terms);
    field("circumstances", self.circumstances);
    field("files", self.files);
    field("bytes", self.bytes);
    field("copied_bytes", self.copied_bytes);
    field("created_at", self.created_at);
  }
};

}  // namespace provost
