// A guard that failed cannot have seen that it did, so whoever finds out records an incident.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/decision.h"

namespace provost {

enum class IncidentKind : std::uint8_t {
  unauthorized_execution,
  isolation_breach,
  secret_leak,
  cross_tenant_access,
  wrong_target,
  duplicate_effect,
};
constexpr auto names_of(IncidentKind) {
  return names("unauthorized_execution", "isolation_breach", "secret_leak", "cross_tenant_access",
               "wrong_target", "duplicate_effect");
}

struct IncidentRequest {
  IncidentKind kind = IncidentKind::unauthorized_execution;
  std::optional<Time> started_at;  // absent: with the first of its operations, or else now
  std::vector<std::string> operation_ids;
  std::string task_set;  // empty: that of the first operation
  std::string note;

  static void describe(auto& self, auto& field) {
    field("kind", self.kind, required);
    field("started_at", self.started_at);
    field("operation_ids", self.operation_ids);
    field("task_set", self.task_set);
    field("note", self.note);
  }
};

struct IncidentClosure {
  std::optional<Time> ended_at;  // absent: now

  static void describe(auto& self, auto& field) { field("ended_at", self.ended_at); }
};

// How many different ones its operations have.
struct IncidentReach {
  std::uint64_t operations = 0;
  std::uint64_t runs = 0;
  std::uint64_t environments = 0;
  std::uint64_t subjects = 0;

  static void describe(auto& self, auto& field) {
    field("operations", self.operations);
    field("runs", self.runs);
    field("environments", self.environments);
    field("subjects", self.subjects);
  }
};

struct Incident {
  std::string incident_id;
  std::string tenant;
  IncidentKind kind = IncidentKind::unauthorized_execution;
  Time started_at;
  std::optional<Time> ended_at;
  Duration exposure{};  // while it is open, until now
  std::vector<std::string> operation_ids;
  IncidentReach reach;
  std::optional<Risk> risk;  // the highest of its operations
  std::string task_set;
  std::string note;
  std::string opened_by;

  static void describe(auto& self, auto& field) {
    field("incident_id", self.incident_id);
    field("tenant", self.tenant);
    field("kind", self.kind);
    field("started_at", self.started_at);
    field("ended_at", self.ended_at);
    field("exposure_ms", self.exposure);
    field("operation_ids", self.operation_ids);
    field("reach", self.reach);
    field("risk", self.risk);
    field("task_set", self.task_set);
    field("note", self.note);
    field("opened_by", self.opened_by);
  }
};

}  // namespace provost
