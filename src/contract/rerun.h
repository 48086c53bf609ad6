// What callers send to run recorded operations again, and what they are told.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/manifest.h"

namespace provost {

struct Difference {
  std::string name;  // as in "exit", "artifact out.txt" or "binary_versions.node"
  std::string before;
  std::string after;

  bool operator==(const Difference&) const = default;
  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("before", self.before);
    field("after", self.after);
  }
};

// One for each key that is in only one of them or has another value. Its name starts with `prefix`.
std::vector<Difference> differences(const std::string& prefix,
                                    const std::map<std::string, std::string>& before,
                                    const std::map<std::string, std::string>& after);
// Named by the manifest's fields.
std::vector<Difference> differences(const Manifest& before, const Manifest& after);

// The id of the attempt that follows this operation. It is always the same, so a retry that is sent
// twice runs once.
std::string next_attempt_id(const std::string& operation_id);

struct ReplayRequest {
  std::string of;  // a Run, an operation or a living environment
  // At most one of these, in place of the recorded system.
  std::string template_name;
  std::string image;
  std::string provider;  // in place of the recorded one
  bool strict = false;   // any drift, and any other output, is a difference too

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("of", self.of, required);
    field("template", self.template_name);
    field("image", self.image);
    field("provider", self.provider);
    field("strict", self.strict);
  }
};

enum class StepOutcome : std::uint8_t {
  skipped,     // it never ran, or had no effect to repeat
  background,  // it was run, but the original had no end of its own to compare with
  reproduced,
  differs,
  inconclusive,
};
constexpr auto names_of(StepOutcome) {
  return names("skipped", "background", "reproduced", "differs", "inconclusive");
}

struct ReplayedStep {
  std::string operation_id;
  std::optional<std::string> replay_operation_id;
  std::string command;
  StepOutcome outcome = StepOutcome::skipped;
  std::string reason;  // unless it is `reproduced` or `differs`
  std::vector<Difference> differences;
  std::vector<Difference> incidental;  // these do not count
  std::vector<std::string> held_back;  // requests and connections that were refused only now

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("replay_operation_id", self.replay_operation_id);
    field("command", self.command);
    field("outcome", self.outcome);
    field("reason", self.reason);
    field("differences", self.differences);
    field("incidental", self.incidental);
    field("held_back", self.held_back);
  }
};

enum class ReplayOutcome : std::uint8_t { inconclusive, reproduced, differs };
constexpr auto names_of(ReplayOutcome) {
  return names("inconclusive", "reproduced", "differs");
}

struct ReplayReport {
  std::string replay_of;
  std::string run_id;  // of the replay's own operations
  ReplayOutcome outcome = ReplayOutcome::inconclusive;
  std::string summary;
  std::vector<Difference> drift;  // of the environment, as opposed to what the commands did
  std::vector<ReplayedStep> steps;
  std::vector<std::string> warnings;

  static void describe(auto& self, auto& field) {
    field("replay_of", self.replay_of);
    field("run_id", self.run_id);
    field("outcome", self.outcome);
    field("summary", self.summary);
    field("drift", self.drift);
    field("steps", self.steps);
    field("warnings", self.warnings);
  }
};

// The live operations that match all that is given.
struct Cancellation {
  std::optional<std::string> run_id;
  std::map<std::string, std::string> labels;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("run_id", self.run_id);
    field("labels", self.labels);
  }
};

}  // namespace provost
