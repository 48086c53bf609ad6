// What a workload needs at its peak, and what it costs over three years.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "insight/planning/workload.h"

namespace provost::planning {

struct PlanInput {
  std::string name;
  double value = 0;
  std::string unit;
  InputSource source = InputSource::assumed;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("value", self.value);
    field("unit", self.unit);
    field("source", self.source);
  }
};

struct PlannedQuantity {
  std::string name;
  double value = 0;
  std::string unit;
  std::optional<double> available;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("value", self.value);
    field("unit", self.unit);
    field("available", self.available);
  }
};

struct PoolOption {
  std::uint64_t size = 0;
  double hit_rate = 0;
  double mean_wait_ms = 0;
  double idle_cost_per_hour = 0;

  static void describe(auto& self, auto& field) {
    field("size", self.size);
    field("hit_rate", self.hit_rate);
    field("mean_wait_ms", self.mean_wait_ms);
    field("idle_cost_per_hour", self.idle_cost_per_hour);
  }
};

struct OwnershipParts {
  double compute_and_storage = 0;
  double idle_and_warm = 0;
  double network_and_proxy = 0;
  double security_review = 0;
  double vulnerability_fixes = 0;
  double on_call_and_incidents = 0;
  double integration_and_migration = 0;
  double vendor_premium = 0;
  double exit_drills = 0;

  static void describe(auto& self, auto& field) {
    field("compute_and_storage", self.compute_and_storage);
    field("idle_and_warm", self.idle_and_warm);
    field("network_and_proxy", self.network_and_proxy);
    field("security_review", self.security_review);
    field("vulnerability_fixes", self.vulnerability_fixes);
    field("on_call_and_incidents", self.on_call_and_incidents);
    field("integration_and_migration", self.integration_and_migration);
    field("vendor_premium", self.vendor_premium);
    field("exit_drills", self.exit_drills);
  }
};

struct OwnershipCost {
  SetUp set_up;
  OwnershipParts parts;
  double total = 0;
  double verified_runs = 0;
  std::optional<double> per_verified_run;

  static void describe(auto& self, auto& field) {
    field("set_up", self.set_up.name);
    field("parts", self.parts);
    field("total", self.total);
    field("verified_runs", self.verified_runs);
    field("per_verified_run", self.per_verified_run);
    field("assumptions", self.set_up);
  }
};

struct CapacityPlan {
  std::vector<PlanInput> inputs;
  std::vector<PlannedQuantity> capacity;
  std::vector<std::string> problems;  // what does not keep up
  std::vector<PoolOption> warm_pool;
  std::string currency;
  std::vector<OwnershipCost> three_year_cost;

  static void describe(auto& self, auto& field) {
    field("inputs", self.inputs);
    field("capacity", self.capacity);
    field("problems", self.problems);
    field("warm_pool", self.warm_pool);
    field("currency", self.currency);
    field("three_year_cost", self.three_year_cost);
  }
};

// Throws `invalid` for more than ten million environments at once, or as many starts under way.
CapacityPlan make_plan(const Premises& premises);

}  // namespace provost::planning
