#include "control/policy/operator_rules.h"

#include <algorithm>

#include "base/glob.h"

namespace provost {
namespace {

template <class Value>
bool holds(const std::vector<Value>& condition, const auto& actual) {
  return condition.empty() || std::ranges::find(condition, actual) != condition.end();
}

bool holds(std::optional<bool> condition, bool actual) {
  return !condition || *condition == actual;
}

bool workspace_holds(const std::vector<std::string>& patterns, std::string_view workspace) {
  return patterns.empty() ||
         (!workspace.empty() && matches_any(compile_globs(patterns), workspace.substr(1)));
}

bool command_holds(const std::vector<std::string>& patterns, const Facts& facts) {
  return patterns.empty() || std::ranges::any_of(facts.commands, [&](const SeenCommand& command) {
           return command.matches(patterns);
         });
}

bool grants_hold(const Match& match, const Facts& facts) {
  const auto has_level = [&](const Grants* grants) {
    return holds(match.network, grants->network.level());
  };
  const auto has_secret = [&](const Grants* grants) {
    return std::ranges::any_of(grants->secret_names(),
                               [&](const std::string& name) { return holds(match.secret, name); });
  };
  return std::ranges::any_of(facts.grants, has_level) &&
         (match.secret.empty() || std::ranges::any_of(facts.grants, has_secret));
}

Risk risk_of(const Grants& grants) {
  if (!grants.exposed_secrets.empty()) {
    return Risk::high;
  }
  const bool is_open = grants.network.level() == NetworkLevel::open;
  return is_open || !grants.secret_names().empty() ? Risk::medium : Risk::low;
}

bool matches(const Match& match, const Facts& facts) {
  const auto is_named = [&](std::string_view type) { return holds(match.action, type); };
  return std::ranges::any_of(facts.types, is_named) && holds(match.tenant, facts.caller.tenant) &&
         holds(match.user, facts.caller.user) && holds(match.role, facts.caller.role) &&
         holds(match.write, facts.environment.write) &&
         (!match.destructive || holds(match.destructive, facts.destructive() != nullptr)) &&
         (match.risk.empty() || holds(match.risk, facts.risk())) &&
         workspace_holds(match.workspace, facts.environment.workspace) &&
         command_holds(match.command, facts) && grants_hold(match, facts);
}

bool names_all_destructive(const std::vector<std::string>& patterns, const Facts& facts) {
  std::vector<bool> is_named;
  for (const SeenCommand& command : facts.commands) {
    is_named.push_back(patterns.empty() || (command.parent && is_named[*command.parent]) ||
                       command.matches(patterns));
    if (!is_named.back() && command.is_destructive()) {
      return false;
    }
  }
  return true;
}

void apply_list(const std::vector<Rule>& rules, const Facts& facts, RuleFindings& findings) {
  for (const Rule& rule : rules) {
    if (!matches(rule.match, facts)) {
      continue;
    }
    if (!rule.require_checks.empty()) {
      findings.requiring.push_back(&rule);
    }
    findings.granted.push_back(&rule.grant);
    const bool is_stronger =
        rule.effect && (findings.deciding == nullptr || rule.effect > findings.deciding->effect);
    if (is_stronger &&
        (rule.effect != Effect::allow || names_all_destructive(rule.match.command, facts))) {
      findings.deciding = &rule;
    }
  }
}

}  // namespace

const SeenCommand* Facts::destructive() const {
  const auto found = std::ranges::find_if(commands, &SeenCommand::is_destructive);
  return found == commands.end() ? nullptr : &*found;
}

Risk Facts::risk() const {
  Risk highest = environment.write ? Risk::medium : Risk::low;
  if (destructive() != nullptr) {
    highest = environment.write ? Risk::high : Risk::medium;
  }
  for (const Grants* asked : grants) {
    highest = std::max(highest, risk_of(*asked));
  }
  return highest;
}

RuleFindings apply_rules(const RuleSet& rules, const Facts& facts) {
  RuleFindings findings;
  apply_list(rules.common, facts, findings);
  if (const auto own = rules.for_tenants.find(facts.caller.tenant);
      own != rules.for_tenants.end()) {
    apply_list(own->second, facts, findings);
  }
  return findings;
}

}  // namespace provost
