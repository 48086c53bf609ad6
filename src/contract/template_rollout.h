// A template's roll-out: a share of new Runs gets a candidate version, and the rest the baseline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/rerun.h"

namespace provost {

struct RolloutStart {
  std::string template_name;
  std::optional<std::uint32_t> candidate;  // absent: the newest version
  std::optional<std::uint32_t> baseline;   // absent: the newest other one that is not held
  double share_percent = 10;
  bool auto_rollback = true;
  double max_failure_rise_percent = 20;  // in points of the share of live Runs that fail

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("template", self.template_name, required);
    field("candidate", self.candidate);
    field("baseline", self.baseline);
    field("share_percent", self.share_percent);
    field("auto_rollback", self.auto_rollback);
    field("max_failure_rise_percent", self.max_failure_rise_percent);
  }
};

struct RolloutShare {
  double share_percent = 0;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("share_percent", self.share_percent, required);
  }
};

struct RolloutPromotion {
  bool force = false;  // though its last check has not passed

  static void describe(auto& self, auto& field) { field("force", self.force); }
};

struct RolloutRollback {
  std::string reason;

  void validate() const;
  static void describe(auto& self, auto& field) { field("reason", self.reason); }
};

struct RolloutCheck {
  std::uint32_t sample = 10;   // the most Runs to replay
  std::uint32_t min_runs = 3;  // the fewest that a pass must have compared
  double max_slowdown_percent = 50;
  double max_cost_rise_percent = 25;
  double max_growth_percent = 50;
  Duration min_delay{250};                         // a smaller one is never a finding
  Duration time_limit = std::chrono::minutes(10);  // no Run is begun after it
  std::vector<std::string> accept;                 // findings' names or aspects
  bool rollback = true;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("sample", self.sample);
    field("min_runs", self.min_runs);
    field("max_slowdown_percent", self.max_slowdown_percent);
    field("max_cost_rise_percent", self.max_cost_rise_percent);
    field("max_growth_percent", self.max_growth_percent);
    field("min_delay_ms", self.min_delay);
    field("time_limit_ms", self.time_limit);
    field("accept", self.accept);
    field("rollback", self.rollback);
  }
};

enum class RolloutAspect : std::uint8_t {
  dependencies,
  behaviour,
  artifacts,
  boundary,
  readiness,
  cold_start,
  cost,
};
constexpr auto names_of(RolloutAspect) {
  return names("dependencies", "behaviour", "artifacts", "boundary", "readiness", "cold_start",
               "cost");
}

// Gravest first. Only a `failure` fails a check.
enum class RolloutSeverity : std::uint8_t { failure, accepted, note };
constexpr auto names_of(RolloutSeverity) {
  return names("failure", "accepted", "note");
}

struct RolloutFinding {
  RolloutAspect aspect = RolloutAspect::behaviour;
  std::string name;  // as in "program:jq" or "host:cdn.example:443"
  std::string message;
  RolloutSeverity severity = RolloutSeverity::failure;
  std::vector<std::string> operation_ids;  // some that show it

  // Of the candidate.
  std::string version;  // as in "python:3"
  std::string digest;
  std::vector<std::string> manifest_fields;  // that differ from the baseline's

  static void describe(auto& self, auto& field) {
    field("aspect", self.aspect);
    field("name", self.name);
    field("message", self.message);
    field("severity", self.severity);
    field("operation_ids", self.operation_ids);
    field("version", self.version);
    field("digest", self.digest);
    field("manifest_fields", self.manifest_fields);
  }
};

// The medians of one figure.
struct RolloutMeasure {
  std::string name;    // time_to_ready, cold_start, cost or size
  std::string source;  // replay, live or template
  std::string unit;    // ms, bytes or a currency
  std::optional<double> baseline;
  std::optional<double> candidate;
  std::uint64_t baseline_samples = 0;
  std::uint64_t candidate_samples = 0;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("source", self.source);
    field("unit", self.unit);
    field("baseline", self.baseline);
    field("candidate", self.candidate);
    field("baseline_samples", self.baseline_samples);
    field("candidate_samples", self.candidate_samples);
  }
};

// One Run of the history that a check took up.
struct RolloutSample {
  std::string of;  // a Run or a living environment
  std::string command;
  bool compared = false;
  std::string reason;  // why not
  std::vector<std::string> baseline_run_ids;
  std::vector<std::string> candidate_run_ids;

  static void describe(auto& self, auto& field) {
    field("of", self.of);
    field("command", self.command);
    field("compared", self.compared);
    field("reason", self.reason);
    field("baseline_run_ids", self.baseline_run_ids);
    field("candidate_run_ids", self.candidate_run_ids);
  }
};

struct RolloutVersion {
  std::uint64_t version = 0;
  std::string digest;

  static void describe(auto& self, auto& field) {
    field("version", self.version);
    field("digest", self.digest);
  }
};

// Of the latest Runs that a roll-out has dealt to one version.
struct RolloutTally {
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;

  static void describe(auto& self, auto& field) {
    field("finished", self.finished);
    field("failed", self.failed);
  }
};

struct RolloutTallies {
  RolloutTally baseline;
  RolloutTally candidate;

  static void describe(auto& self, auto& field) {
    field("baseline", self.baseline);
    field("candidate", self.candidate);
  }
};

enum class RolloutVerdict : std::uint8_t { inconclusive, passed, failed };
constexpr auto names_of(RolloutVerdict) {
  return names("inconclusive", "passed", "failed");
}

struct RolloutReport {
  std::string template_name;
  RolloutVersion baseline;
  RolloutVersion candidate;
  RolloutVerdict outcome = RolloutVerdict::inconclusive;
  std::string summary;
  bool rolled_back = false;
  std::vector<RolloutFinding> findings;  // gravest first
  std::vector<Difference> manifest;
  std::vector<RolloutMeasure> measures;
  RolloutTallies live;
  std::vector<RolloutSample> runs;
  std::vector<std::string> normalisation;  // all that was changed or left out before comparing
  RolloutCheck settings;
  Time checked_at;

  static void describe(auto& self, auto& field) {
    field("template", self.template_name);
    field("baseline", self.baseline);
    field("candidate", self.candidate);
    field("outcome", self.outcome);
    field("summary", self.summary);
    field("rolled_back", self.rolled_back);
    field("findings", self.findings);
    field("manifest", self.manifest);
    field("measures", self.measures);
    field("live", self.live);
    field("runs", self.runs);
    field("normalisation", self.normalisation);
    field("settings", self.settings);
    field("checked_at", self.checked_at);
  }
};

enum class RolloutState : std::uint8_t { active, promoted, rolled_back };
constexpr auto names_of(RolloutState) {
  return names("active", "promoted", "rolled_back");
}

struct TemplateRollout {
  std::string template_name;
  std::uint64_t number = 0;  // a template's roll-outs count from 1
  RolloutState state = RolloutState::active;
  RolloutVersion baseline;
  RolloutVersion candidate;
  double share_percent = 0;  // as it was last set
  bool auto_rollback = true;
  double max_failure_rise_percent = 0;
  std::string started_by;
  Time started_at;
  std::optional<RolloutVerdict> last_outcome;
  std::string ended_by;  // empty if it has ended by itself
  std::optional<Time> ended_at;
  std::string reason;

  // Lists leave these out.
  std::optional<RolloutTallies> live;
  std::optional<RolloutReport> last_check;

  // As in "python:3".
  std::string title_of(const RolloutVersion& side) const {
    return template_name + ":" + std::to_string(side.version);
  }

  static void describe(auto& self, auto& field) {
    field("template", self.template_name);
    field("number", self.number);
    field("state", self.state);
    field("baseline", self.baseline);
    field("candidate", self.candidate);
    field("share_percent", self.share_percent);
    field("auto_rollback", self.auto_rollback);
    field("max_failure_rise_percent", self.max_failure_rise_percent);
    field("started_by", self.started_by);
    field("started_at", self.started_at);
    field("last_outcome", self.last_outcome);
    field("ended_by", self.ended_by);
    field("ended_at", self.ended_at);
    field("reason", self.reason);
    field("live", self.live);
    field("last_check", self.last_check);
  }
};

}  // namespace provost
