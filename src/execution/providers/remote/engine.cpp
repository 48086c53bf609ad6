#include "execution/providers/remote/engine.h"

#include <fmt/format.h>

namespace provost {

std::vector<Limit> limits_of(const MachineShape& shape, const std::string& cpu_enforcer,
                             const std::string& memory_enforcer, const std::string& pids_enforcer) {
  return {shape.cpu ? Limit{"cpu", fmt::format("{}", *shape.cpu), cpu_enforcer}
                    : Limit{"cpu", "all processors", "the host's scheduler"},
          {"memory", format_size(shape.memory), memory_enforcer},
          {"pids", std::to_string(shape.pids), pids_enforcer}};
}

std::vector<std::string> hardening_with(const std::vector<std::string>& claims) {
  std::vector<std::string> all{"no_capabilities", "no_new_privileges", "seccomp_allowlist"};
  all.insert(all.end(), claims.begin(), claims.end());
  return all;
}

void drop_what_runtime_lacks(const std::string& runtime, ProviderDescriptor& descriptor) {
  if (runtime.find("runsc") != std::string::npos || runtime.find("gvisor") != std::string::npos) {
    std::erase(descriptor.features, Feature::living);
  }
}

ProviderDescriptor remote_descriptor(std::vector<Feature> features) {
  return {
      .features = std::move(features),
      .axes = {.persistence = "the workspace, home and /tmp, which come back to the daemon at a "
                              "pause, a snapshot or a stop; the system is read-only",
               .snapshot = "of files, kept by the daemon",
               .network = "no interface but loopback; connections go to the daemon's gateway",
               .identity_and_secrets = "placeholders only; the values stay with the daemon",
               .browser_and_computer = "none",
               .artifacts = "made by the daemon, from its copy of the workspace"}};
}

}  // namespace provost
