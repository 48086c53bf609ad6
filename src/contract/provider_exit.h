// Leaving a provider: what is asked, and the inventory that is signed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

inline constexpr std::string_view exit_predicate_type = "urn:provost:provider-exit:v1";

struct ExitRequest {
  std::string to;                   // the provider that takes its place
  std::vector<std::string> replay;  // Runs, operations or environments to repeat there

  static void describe(auto& self, auto& field) {
    field("to", self.to, required);
    field("replay", self.replay);
  }
};

// Of the files, folders and symlinks of an environment's workspace, home and /tmp.
struct FilesDigest {
  std::uint64_t count = 0;
  std::string hash;

  bool operator==(const FilesDigest&) const = default;
  static void describe(auto& self, auto& field) {
    field("count", self.count);
    field("hash", self.hash);
  }
};

struct ExportedEnvironment {
  std::string environment_id;
  std::string tenant;
  std::string snapshot_id;  // from which it can start on any provider
  // Absent if it had no machine any more.
  std::optional<FilesDigest> held;
  std::optional<FilesDigest> exported;
  std::optional<std::string> problem;

  static void describe(auto& self, auto& field) {
    field("environment_id", self.environment_id);
    field("tenant", self.tenant);
    field("snapshot_id", self.snapshot_id);
    field("held", self.held);
    field("exported", self.exported);
    field("problem", self.problem);
  }
};

struct ExitReplay {
  std::string of;
  std::string outcome;  // as a replay has it
  std::string run_id;
  std::string summary;

  static void describe(auto& self, auto& field) {
    field("of", self.of);
    field("outcome", self.outcome);
    field("run_id", self.run_id);
    field("summary", self.summary);
  }
};

struct DeletedClass {
  std::string name;   // workspaces, profiles, snapshots, logs, caches or derived_copies
  std::string basis;  // how it is known what is left
  std::vector<std::string> deleted;
  std::vector<std::string> left;

  static void describe(auto& self, auto& field) {
    field("class", self.name);
    field("basis", self.basis);
    field("deleted", self.deleted);
    field("left", self.left);
  }
};

struct ExitStep {
  std::string name;  // drain, export, replay, delete or revoke
  bool is_done = false;
  std::string detail;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("done", self.is_done);
    field("detail", self.detail);
  }
};

// `short_term_only`: a step could not be finished.
enum class ExitVerdict : std::uint8_t { short_term_only, replaceable };
constexpr auto names_of(ExitVerdict) {
  return names("short_term_only", "replaceable");
}

struct ExitInventory {
  std::string provider;
  std::string to;
  Time made_at;
  ExitVerdict verdict = ExitVerdict::short_term_only;
  std::vector<ExitStep> steps;
  std::vector<ExportedEnvironment> exports;
  std::vector<ExitReplay> replays;
  std::vector<DeletedClass> deletions;

  static void describe(auto& self, auto& field) {
    field("provider", self.provider);
    field("to", self.to);
    field("made_at", self.made_at);
    field("verdict", self.verdict);
    field("steps", self.steps);
    field("exports", self.exports);
    field("replays", self.replays);
    field("deletions", self.deletions);
  }
};

struct ExitReport {
  ExitInventory inventory;
  std::string
      envelope;  // DSSE, around an in-toto statement that has the inventory as its predicate

  static void describe(auto& self, auto& field) {
    ExitInventory::describe(self.inventory, field);
    field("envelope", self.envelope);
  }
};

}  // namespace provost
