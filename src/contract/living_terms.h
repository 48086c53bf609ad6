// What a living environment is given besides its spec: its name, lifetimes, probes and ports.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

// What happens to its files when it has been idle for its idle lifetime.
enum class Persistence : std::uint8_t {
  workspace,  // it stops and keeps them
  ephemeral,  // its patch is saved, and it is destroyed
  snapshot,   // as `workspace`, and a snapshot that outlives it is taken before it is destroyed
};
constexpr auto names_of(Persistence) {
  return names("workspace", "ephemeral", "snapshot");
}

struct LivingTerms {
  std::string name;
  std::optional<Duration> idle_ttl;
  std::optional<Duration> hard_ttl;
  Persistence persistence = Persistence::workspace;
  // A shell command that is started whenever the environment starts, before the probes.
  std::string start;
  // tcp:PORT, http:PORT[/PATH], cdp:PORT, process:NAME, file:PATH or command:SHELL-COMMAND
  std::vector<std::string> ready;
  std::optional<Duration> ready_timeout;
  std::vector<std::string> publish;         // PORT, or HOST-PORT:PORT
  std::vector<std::string> targets;         // URLs that are looked at again before it goes on
  std::vector<std::string> artifact_scope;  // patterns of the files that may be kept; empty: all
  std::string snapshot_id;                  // to start from
  std::map<std::string, std::string> labels;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("idle_ttl_ms", self.idle_ttl);
    field("hard_ttl_ms", self.hard_ttl);
    field("persistence", self.persistence);
    field("start", self.start);
    field("ready", self.ready);
    field("ready_timeout_ms", self.ready_timeout);
    field("publish", self.publish);
    field("targets", self.targets);
    field("artifact_scope", self.artifact_scope);
    field("snapshot_id", self.snapshot_id);
    field("labels", self.labels);
  }
};

}  // namespace provost
