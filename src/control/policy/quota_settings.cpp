#include "control/policy/quota_settings.h"

#include <vector>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::int64_t largest_quota = 1'000'000;

void allow_quota_keys(const Node& node, std::vector<std::string_view> keys) {
  keys.insert(keys.end(),
              {"operations", "queued", "operations_per_minute", "environments", "memory", "cpu"});
  node.allow_only(keys);
}

std::uint64_t read_memory_quota(const Node& node) {
  const std::string text = node.text();
  std::uint64_t bytes = 0;
  try {
    bytes = parse_size(text);
  } catch (const Error& error) {
    node.refuse(printable(error.what()));
  }
  if (bytes < mebibyte) {
    node.refuse("the least is 1M, and a number without a unit is bytes");
  }
  return bytes / mebibyte;
}

double read_cpu_quota(const Node& node) {
  const double processors = node.number();
  if (processors >= 0.01 && processors <= largest_quota) {
    return processors;
  }
  node.refuse("expected a number of processors from 0.01 to " + std::to_string(largest_quota));
}

// What the node leaves out stays as it is.
void read_figures(const Node& node, QuotaFigures& figures) {
  const auto count = [&](std::string_view key, std::int64_t least, auto& figure) {
    if (const std::optional<Node> value = node.find(key)) {
      figure = value->integer(least, largest_quota);
    }
  };
  count("operations", 1, figures.operations);
  count("queued", 0, figures.queued);
  count("operations_per_minute", 1, figures.operations_per_minute);
  count("environments", 0, figures.environments);
  if (const std::optional<Node> memory = node.find("memory")) {
    figures.memory_mb = read_memory_quota(*memory);
  }
  if (const std::optional<Node> cpu = node.find("cpu")) {
    figures.cpu = read_cpu_quota(*cpu);
  }
}

void read_shares(const Node& node, TenantQuota& quota) {
  read_figures(node, quota.whole);
  if (const std::optional<Node> per_agent = node.find("per_agent")) {
    allow_quota_keys(*per_agent, {});
    read_figures(*per_agent, quota.per_agent);
  }
}

void read_named_agents(const Node& agents, TenantQuota& quota) {
  for (const auto& [name, node] : agents.members()) {
    if (name.starts_with("agent:") || ("/" + name).append("/").find("//") != std::string::npos) {
      node.refuse("expected USER or USER/AGENT, as in `ci` or `ci/planner`");
    }
    allow_quota_keys(node, {});
    QuotaFigures figures = name.find('/') == std::string::npos ? quota.per_agent : QuotaFigures();
    read_figures(node, figures);
    quota.agents[name] = figures;
  }
}

TenantQuota read_tenant_quota(const Node& node, TenantQuota quota) {
  allow_quota_keys(node, {"per_agent", "agents"});
  read_shares(node, quota);
  if (const std::optional<Node> agents = node.find("agents")) {
    read_named_agents(*agents, quota);
  }
  return quota;
}

}  // namespace

QuotaFigures QuotaSettings::limits_of(const std::string& tenant, std::string_view subject) const {
  constexpr std::string_view agent_role = "agent:";
  if (tenant.empty()) {
    return {.operations = total_operations};
  }
  const auto own = tenants.find(tenant);
  const TenantQuota& quota = own == tenants.end() ? defaults : own->second;
  if (!subject.starts_with(agent_role)) {
    return subject.empty() ? quota.whole : QuotaFigures();
  }
  const std::string name(subject.substr(agent_role.size()));
  if (const auto named = quota.agents.find(name); named != quota.agents.end()) {
    return named->second;
  }
  return name.find('/') == std::string::npos ? quota.per_agent : QuotaFigures();
}

QuotaSettings QuotaSettings::read(const Node& root) {
  QuotaSettings settings;
  if (const std::optional<Node> common = root.find("quota")) {
    allow_quota_keys(*common, {"per_agent", "total_operations"});
    read_shares(*common, settings.defaults);
    if (const std::optional<Node> total = common->find("total_operations")) {
      settings.total_operations = total->integer(1, largest_quota);
    }
  }
  if (const std::optional<Node> all = root.find("tenants")) {
    for (const auto& [name, tenant] : all->members()) {
      if (const auto own = tenant.value().is_null() ? std::nullopt : tenant.find("quota")) {
        settings.tenants[name] = read_tenant_quota(*own, settings.defaults);
      }
    }
  }
  return settings;
}

}  // namespace provost
