#include "control/capabilities/catalog.h"

#include <algorithm>

#include "base/document.h"
#include "base/text.h"
#include "control/capabilities/definition.h"
#include "control/capabilities/input_schema.h"

namespace provost {
namespace {

constexpr std::size_t most_capabilities = 2000;

void require_compensation(const Node& node, const Compensation& compensation,
                          const Capabilities& all) {
  const auto other = all.find(compensation.capability);
  if (other == all.end()) {
    node.refuse("there is no capability " + in_backticks(compensation.capability));
  }
  if (compensation.arguments.empty()) {
    return;
  }
  const std::vector<std::string> known = argument_names(other->second->input);
  const json::value arguments = parse_json(compensation.arguments.text, "the arguments");
  for (const auto& argument : arguments.as_object()) {
    if (std::ranges::count(known, std::string_view(argument.key())) == 0) {
      node.refuse(other->first + " has no argument " + in_backticks(argument.key()));
    }
  }
}

void add_capabilities(const Node& section, Capabilities& all) {
  const std::vector<std::pair<std::string, Node>> members = section.members();
  if (members.size() > most_capabilities) {
    section.refuse("there may be at most " + std::to_string(most_capabilities) + " capabilities");
  }
  for (const auto& [name, node] : members) {
    all[name] = std::make_shared<const Capability>(read_capability(name, node));
  }
  for (const auto& [name, node] : members) {
    if (const std::optional<Compensation>& compensation = all.at(name)->compensation) {
      require_compensation(node.at("compensation"), *compensation, all);
    }
  }
}

}  // namespace

const Capabilities& CapabilityCatalog::of(const std::string& tenant) const {
  const auto own = for_tenants.find(tenant);
  return own == for_tenants.end() ? common : own->second;
}

std::shared_ptr<const Capability> CapabilityCatalog::find(const std::string& tenant,
                                                          const std::string& name) const {
  const Capabilities& all = of(tenant);
  const auto found = all.find(name);
  return found == all.end() ? nullptr : found->second;
}

CapabilityCatalog CapabilityCatalog::read(const Node& root) {
  CapabilityCatalog catalog;
  if (const std::optional<Node> section = root.find("capabilities")) {
    add_capabilities(*section, catalog.common);
  }
  const std::optional<Node> tenants = root.find("tenants");
  if (!tenants) {
    return catalog;
  }
  for (const auto& [name, tenant] : tenants->members()) {
    if (const auto section =
            tenant.value().is_null() ? std::nullopt : tenant.find("capabilities")) {
      add_capabilities(*section, catalog.for_tenants[name] = catalog.common);
    }
  }
  return catalog;
}

}  // namespace provost
