#include "control/policy/grantable.h"

#include <algorithm>
#include <set>

#include "control/policy/action_facts.h"
#include "control/policy/delegation.h"
#include "control/policy/granting.h"
#include "control/policy/operator_rules.h"

namespace provost {
namespace {

RuleGrant granted_to_link(const RuleSet& rules, const Identity& link, const Proposal& proposal,
                          const Resolution& resolution) {
  std::optional<ActionFacts> action = facts_of(proposal.action);
  if (!action) {
    return {};
  }
  Facts facts{link,
              resolution.environment,
              std::move(action->commands),
              grants_in(proposal, resolution),
              std::move(action->types),
              resolution.target};
  facts.is_install = proposal.is_install();
  facts.consult = [](const Rule& rule) { return rule; };
  const RuleFindings findings = apply_rules(rules, facts);
  return united(findings.granted);
}

// Adds the rules of `one` that `other` covers, and of the rest what it covers of them.
void add_common_rules(const RuleGrant& one, const RuleGrant& other, std::set<std::string>& common) {
  const std::set<std::string> same(other.allow.begin(), other.allow.end());
  const std::vector<NetworkRule> others = parse_network_rules(other.allow);
  const std::vector<NetworkRule> own = parse_network_rules(one.allow);
  for (const NetworkRule& rule : own) {
    if (same.contains(rule.text()) || is_covered(rule, others, other.open)) {
      common.insert(rule.text());
      continue;
    }
    for (const NetworkRule& limit : others) {
      for (std::string& text : rule.common_with(limit)) {
        const NetworkRule part(text);
        if (is_covered(part, own, one.open) && is_covered(part, others, other.open)) {
          common.insert(std::move(text));
        }
      }
    }
  }
}

void add_common_routes(const RuleGrant& one, const RuleGrant& other,
                       std::vector<SecretRoute>& common) {
  for (const SecretRoute& route : one.routes) {
    const auto covers_it = [&](const SecretRoute& wider) { return wider.covers(route); };
    if (std::ranges::any_of(other.routes, covers_it) && std::ranges::none_of(common, covers_it)) {
      common.push_back(route);
    }
  }
}

}  // namespace

RuleGrant granted_for(const RuleSet& rules, const Identity& caller, const Proposal& proposal,
                      const Resolution& resolution) {
  RuleGrant granted = granted_to_link(rules, caller, proposal, resolution);
  for (const std::string& subject : caller.delegators) {
    granted = common_grant(
        granted, granted_to_link(rules, as_delegator(caller, subject), proposal, resolution));
  }
  const DelegatedScope& scope = caller.scope;
  return common_grant(granted, {.allow = scope.allow.value_or(granted.allow),
                                .open = !scope.allow,
                                .secrets = scope.secrets.value_or(granted.secrets),
                                .routes = granted.routes});
}

RuleGrant common_grant(const RuleGrant& first, const RuleGrant& second) {
  RuleGrant common{.open = first.open && second.open};
  std::set<std::string> rules;
  add_common_rules(first, second, rules);
  add_common_rules(second, first, rules);
  common.allow.assign(rules.begin(), rules.end());
  std::ranges::copy_if(
      first.secrets, std::back_inserter(common.secrets),
      [&](const std::string& name) { return std::ranges::count(second.secrets, name) > 0; });
  add_common_routes(first, second, common.routes);
  add_common_routes(second, first, common.routes);
  return common;
}

std::vector<std::string> granted_parts(const RuleGrant& granted, const NetworkRule& wanted) {
  const std::vector<NetworkRule> rules = parse_network_rules(granted.allow);
  std::vector<std::string> parts;
  for (const NetworkRule& rule : rules) {
    for (std::string& text : rule.common_with(wanted)) {
      if (is_covered(NetworkRule(text), rules, false)) {
        parts.push_back(std::move(text));
      }
    }
  }
  return parts;
}

bool covers_rule(const RuleGrant& granted, const std::string& rule) {
  return is_covered(NetworkRule(rule), parse_network_rules(granted.allow), granted.open);
}

}  // namespace provost
