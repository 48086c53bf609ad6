#include "execution/providers/local/hardening.h"

namespace provost {

std::vector<std::string> hardening_of(const EnvironmentSpec& spec, IdMapping& ids) {
  const bool has_image = spec.origin.image.has_value();
  std::vector<std::string> claims{
      "user_namespace",    "mount_namespace",   "pid_namespace",
      "network_namespace", "ipc_namespace",     "uts_namespace",
      "cgroup_namespace",  "not_root_on_host",  has_image ? "limited_root" : "no_capabilities",
      "no_new_privileges", "seccomp_allowlist", has_image ? "private_system" : "read_only_system"};
  if (has_image) {
    claims.emplace_back(ids.has_many_ids() ? "id_range" : "single_id_with_faked_ownership");
  }
  return claims;
}

}  // namespace provost
