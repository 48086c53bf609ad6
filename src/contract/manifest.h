// What an operation ran on, in enough detail to build it again or to name what has changed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

struct Manifest {
  std::string image_digest;
  std::string template_name;
  std::string template_version;  // its digest
  std::string os_version;
  std::string runtime_version;  // of Provost
  std::string browser_version;
  std::map<std::string, std::string> binary_versions;
  std::string dependencies_hash;                 // of the list of installed packages
  std::map<std::string, std::string> lockfiles;  // the hash of each, by its path in the workspace
  std::string dependency_lock_hash;
  std::string base_digest;
  std::string snapshot_id;
  std::string network_policy_version;
  std::string provider_version;
  std::vector<std::string> variables;  // names only
  std::vector<std::string> mounts;

  static void describe(auto& self, auto& field) {
    field("image_digest", self.image_digest);
    field("template", self.template_name);
    field("template_version", self.template_version);
    field("os_version", self.os_version);
    field("runtime_version", self.runtime_version);
    field("browser_version", self.browser_version);
    field("binary_versions", self.binary_versions);
    field("dependencies_hash", self.dependencies_hash);
    field("lockfiles", self.lockfiles);
    field("dependency_lock_hash", self.dependency_lock_hash);
    field("base_digest", self.base_digest);
    field("snapshot_id", self.snapshot_id);
    field("network_policy_version", self.network_policy_version);
    field("provider_version", self.provider_version);
    field("variables", self.variables);
    field("mounts", self.mounts);
  }
};

}  // namespace provost
