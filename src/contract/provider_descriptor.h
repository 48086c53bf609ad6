// What a provider says of itself, and what is known of it now.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/environment_spec.h"

namespace provost {

// What some providers have and others lack.
enum class Feature : std::uint8_t {
  host_template,    // this machine's programs as the system
  images,           // from a registry
  templates,        // and images from files
  writable_system,  // and so the building of templates, and `image:` workspaces
  users,
  host_paths,  // `mounts` and `write`
  volumes,     // and lasting homes
  screens,     // browsers and desktops, with their profiles
  devices,
  living,          // and so snapshots, ports and pauses
  limits,          // of processors, memory and processes
  command_limits,  // for one command of an environment
  memory_snapshots,
  warm_pools,
};
constexpr auto names_of(Feature) {
  return names("host_template", "images", "templates", "writable_system", "users", "host_paths",
               "volumes", "screens", "devices", "living", "limits", "command_limits",
               "memory_snapshots", "warm_pools");
}

// `draining`: nothing new starts there. `left`: it is not contacted any more.
enum class ProviderState : std::uint8_t { active, draining, left };
constexpr auto names_of(ProviderState) {
  return names("active", "draining", "left");
}

// For people who compare providers.
struct ProviderAxes {
  std::string environment_type;
  std::string isolation;
  std::string persistence;
  std::string snapshot;
  std::string network;
  std::string identity_and_secrets;
  std::string browser_and_computer;
  std::string artifacts;
  std::string creation_latency;
  std::string scale;

  static void describe(auto& self, auto& field) {
    field("environment_type", self.environment_type);
    field("isolation", self.isolation);
    field("persistence", self.persistence);
    field("snapshot", self.snapshot);
    field("network", self.network);
    field("identity_and_secrets", self.identity_and_secrets);
    field("browser_and_computer", self.browser_and_computer);
    field("artifacts", self.artifacts);
    field("creation_latency", self.creation_latency);
    field("scale", self.scale);
  }
};

struct WarmPoolStatus {
  std::string system;  // the image or the template
  std::uint64_t size = 0;
  std::uint64_t ready = 0;
  // Since the daemon's start.
  std::uint64_t claims = 0;
  std::uint64_t misses = 0;
  Duration idle_time{};  // that its machines have waited, in all

  static void describe(auto& self, auto& field) {
    field("system", self.system);
    field("size", self.size);
    field("ready", self.ready);
    field("claims", self.claims);
    field("misses", self.misses);
    field("idle_ms", self.idle_time);
  }
};

struct ProviderDescriptor {
  std::string name;
  std::string type;
  ProviderState state = ProviderState::active;
  Isolation isolation = Isolation::container;
  std::vector<Feature> features;
  std::vector<std::string> device_kinds;
  std::vector<std::string> shared_with_host;
  std::string breach_reaches;
  ProviderAxes axes;
  std::vector<WarmPoolStatus> warm_pools;
  // Only where one provider is asked for, and from a fresh look there.
  std::vector<std::string> environments;  // that have a machine
  std::vector<std::string> residue;       // machines that should be gone
  std::optional<std::string> problem;     // why the residue is not known

  bool has(Feature feature) const { return std::ranges::count(features, feature) > 0; }

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("type", self.type);
    field("state", self.state);
    field("isolation", self.isolation);
    field("features", self.features);
    field("device_kinds", self.device_kinds);
    field("shared_with_host", self.shared_with_host);
    field("breach_reaches", self.breach_reaches);
    field("axes", self.axes);
    field("warm_pools", self.warm_pools);
    field("environments", self.environments);
    field("residue", self.residue);
    field("problem", self.problem);
  }
};

}  // namespace provost
