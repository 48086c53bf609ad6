// What resources cost, as config.yaml gives it. The defaults are of the order of a public cloud's.
#pragma once

#include <map>
#include <string>

#include "base/fields.h"

namespace provost {

struct UnitPrices {
  double environment = 0.0001;  // for each one that is provisioned
  double cpu_hour = 0.04;
  double memory_gib_hour = 0.005;
  double idle_share = 1;  // of those two, for an environment that waits
  double disk_gib_hour = 0.0001;
  double snapshot_gib = 0.05;
  double browser_hour = 0.02;
  double network_gib = 0.09;
  double gpu_hour = 2;
  double artifact_gib = 0.023;

  static void describe(auto& self, auto& field) {
    field("environment", self.environment);
    field("cpu_hour", self.cpu_hour);
    field("memory_gib_hour", self.memory_gib_hour);
    field("idle_share", self.idle_share);
    field("disk_gib_hour", self.disk_gib_hour);
    field("snapshot_gib", self.snapshot_gib);
    field("browser_hour", self.browser_hour);
    field("network_gib", self.network_gib);
    field("gpu_hour", self.gpu_hour);
    field("artifact_gib", self.artifact_gib);
  }
};

struct PriceList {
  std::string currency = "USD";
  UnitPrices common;
  std::map<std::string, UnitPrices> providers;

  const UnitPrices& on(const std::string& provider) const {
    const auto own = providers.find(provider);
    return own == providers.end() ? common : own->second;
  }
};

// What is paid for.
struct Consumption {
  double environments = 0;
  double busy_cpu_hours = 0;
  double busy_memory_gib_hours = 0;
  double idle_cpu_hours = 0;
  double idle_memory_gib_hours = 0;
  double disk_gib_hours = 0;
  double snapshot_gib = 0;
  double browser_hours = 0;
  double network_gib = 0;
  double gpu_hours = 0;
  double artifact_gib = 0;

  static void describe(auto& self, auto& field) {
    field("environments", self.environments);
    field("busy_cpu_hours", self.busy_cpu_hours);
    field("busy_memory_gib_hours", self.busy_memory_gib_hours);
    field("idle_cpu_hours", self.idle_cpu_hours);
    field("idle_memory_gib_hours", self.idle_memory_gib_hours);
    field("disk_gib_hours", self.disk_gib_hours);
    field("snapshot_gib", self.snapshot_gib);
    field("browser_hours", self.browser_hours);
    field("network_gib", self.network_gib);
    field("gpu_hours", self.gpu_hours);
    field("artifact_gib", self.artifact_gib);
  }
};

struct CostParts {
  double provision = 0;
  double compute = 0;
  double idle = 0;
  double storage = 0;
  double snapshot = 0;
  double browser = 0;
  double network = 0;
  double gpu = 0;
  double artifacts = 0;

  void add(const Consumption& use, const UnitPrices& prices) {
    const auto running = [&](double cpu_hours, double memory_gib_hours) {
      return (cpu_hours * prices.cpu_hour) + (memory_gib_hours * prices.memory_gib_hour);
    };
    provision += use.environments * prices.environment;
    compute += running(use.busy_cpu_hours, use.busy_memory_gib_hours);
    idle += running(use.idle_cpu_hours, use.idle_memory_gib_hours) * prices.idle_share;
    storage += use.disk_gib_hours * prices.disk_gib_hour;
    snapshot += use.snapshot_gib * prices.snapshot_gib;
    browser += use.browser_hours * prices.browser_hour;
    network += use.network_gib * prices.network_gib;
    gpu += use.gpu_hours * prices.gpu_hour;
    artifacts += use.artifact_gib * prices.artifact_gib;
  }

  double total() const {
    return provision + compute + idle + storage + snapshot + browser + network + gpu + artifacts;
  }

  static void describe(auto& self, auto& field) {
    field("provision", self.provision);
    field("compute", self.compute);
    field("idle", self.idle);
    field("storage", self.storage);
    field("snapshot", self.snapshot);
    field("browser", self.browser);
    field("network", self.network);
    field("gpu", self.gpu);
    field("artifacts", self.artifacts);
  }
};

}  // namespace provost
