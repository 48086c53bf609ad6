// The capabilities of config.yaml: those for every tenant, and each tenant's own.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "contract/capability.h"

namespace provost {

class Node;

using Capabilities = std::map<std::string, std::shared_ptr<const Capability>>;

struct CapabilityCatalog {
  Capabilities common;
  // With the common ones, which a tenant's own of the same name replaces.
  std::map<std::string, Capabilities> for_tenants;

  const Capabilities& of(const std::string& tenant) const;
  // Null if there is none.
  std::shared_ptr<const Capability> find(const std::string& tenant, const std::string& name) const;

  // From the root of config.yaml, and those of further files. Throws `invalid`, naming the place.
  static CapabilityCatalog read(const Node& root);
  static CapabilityCatalog read(std::span<const Node> roots);
};

}  // namespace provost
