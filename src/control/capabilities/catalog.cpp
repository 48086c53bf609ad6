#include "control/capabilities/catalog.h"

#include <algorithm>
#include <set>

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

void add_capabilities(const std::vector<Node>& sections, Capabilities& all) {
  std::vector<std::pair<std::string, Node>> members;
  std::set<std::string> declared;
  for (const Node& section : sections) {
    std::ranges::move(section.members(), std::back_inserter(members));
    if (members.size() > most_capabilities) {
      section.refuse("there may be at most " + std::to_string(most_capabilities) + " capabilities");
    }
  }
  for (const auto& [name, node] : members) {
    if (!declared.insert(name).second) {
      node.refuse("config.yaml or an earlier file of capabilities.d declares this capability too");
    }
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
  return read(std::span(&root, 1));
}

CapabilityCatalog CapabilityCatalog::read(std::span<const Node> roots) {
  std::vector<Node> common_sections;
  std::map<std::string, std::vector<Node>> own_sections;
  for (const Node& root : roots) {
    if (const std::optional<Node> section = root.find("capabilities")) {
      common_sections.push_back(*section);
    }
    const std::optional<Node> tenants = root.find("tenants");
    if (!tenants) {
      continue;
    }
    for (const auto& [name, tenant] : tenants->members()) {
      if (const auto section =
              tenant.value().is_null() ? std::nullopt : tenant.find("capabilities")) {
        own_sections[name].push_back(*section);
      }
    }
  }
  CapabilityCatalog catalog;
  add_capabilities(common_sections, catalog.common);
  for (const auto& [name, sections] : own_sections) {
    add_capabilities(sections, catalog.for_tenants[name] = catalog.common);
  }
  return catalog;
}

}  // namespace provost
