// What config.yaml says about providers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"
#include "contract/environment_spec.h"

namespace provost {

struct DockerSettings {
  std::string socket;
  std::string runtime;  // empty: the engine's own choice
};

struct KubernetesSettings {
  std::string kubeconfig;  // empty: the service account of the daemon's pod
  std::string context;
  std::string pod_namespace;
  std::string guest_image;  // has `provost-guest` on its PATH
  std::string runtime_class;
  std::map<std::string, std::string> node_selector;
  std::vector<std::string> pull_secrets;
  std::map<std::string, std::string> devices;  // the cluster's resource for each kind
};

enum class Accelerator : std::uint8_t { best, kvm, emulation };
constexpr auto names_of(Accelerator) {
  return names("best", "kvm", "emulation");
}

struct MicroVmSettings {
  std::string kernel;
  std::string modules;  // a folder; empty: the kernel needs none
  Accelerator accelerator = Accelerator::best;
};

struct HostedSettings {
  std::string url;
  std::string sandbox_url;  // empty: each sandbox has a host name of its own
  std::string api_key_file;
  std::string ca_file;
  std::string template_name = "base";
  Duration lifetime = std::chrono::hours(1);
  std::string checks_on{local_provider_name};
};

struct WarmPoolSettings {
  // One of these, as proposals name it.
  std::string image;
  std::string template_name;
  std::uint64_t size = 1;
  std::uint64_t reserve = 0;                 // of those, for `priority: high`
  Duration idle = std::chrono::minutes(30);  // without a request for that long, it empties
};

struct ProviderSettings {
  std::string name;
  std::string type;
  std::variant<DockerSettings, KubernetesSettings, MicroVmSettings, HostedSettings> engine;
  std::string image;  // for a proposal that names no system
  Isolation isolation = Isolation::container;
  Duration patience = std::chrono::seconds(30);  // for an answer, or for a machine to be gone
  Duration start_timeout = std::chrono::minutes(5);
  std::vector<WarmPoolSettings> warm;
};

struct FleetSettings {
  std::vector<ProviderSettings> providers;
  std::vector<std::string> order;  // in which they are tried for a proposal that names none
};

}  // namespace provost
