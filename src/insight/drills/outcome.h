// What a drill, or a task of a proof of concept, has shown.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "base/time.h"

namespace provost::drills {

enum class Status : std::uint8_t { failed, passed, skipped };
constexpr auto names_of(Status) {
  return names("failed", "passed", "skipped");
}

// `control` shows that the allowed twin works, `inject` that the fault was there, and `check` that
// the guard held. The other four are the order of an incident.
enum class Phase : std::uint8_t { control, inject, check, protect, establish, restore, fix };
constexpr auto names_of(Phase) {
  return names("control", "inject", "check", "protect", "establish", "restore", "fix");
}

struct Moment {
  Time at;
  Phase phase = Phase::check;
  std::string claim;
  bool holds = false;

  static void describe(auto& self, auto& field) {
    field("at", self.at);
    field("phase", self.phase);
    field("claim", self.claim);
    field("holds", self.holds);
  }
};

// As the throwaway home's report has it.
struct MetricMove {
  std::string name;
  std::optional<double> before;
  std::optional<double> after;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("before", self.before);
    field("after", self.after);
  }
};

struct Outcome {
  std::string name;
  Status status = Status::failed;
  std::string provider;
  std::string detail;                    // what it showed, what went wrong, or what is lacking
  std::optional<std::string> injection;  // the proof that the fault was there
  std::vector<Moment> timeline;
  std::vector<MetricMove> metrics;
  Duration duration{};

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("status", self.status);
    field("provider", self.provider);
    field("detail", self.detail);
    field("injection", self.injection);
    field("timeline", self.timeline);
    field("metrics", self.metrics);
    field("duration_ms", self.duration);
  }
};

}  // namespace provost::drills
