#include "control/policy/operator_rules.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/glob.h"
#include "base/text.h"
#include "control/capabilities/grading.h"
#include "control/policy/call_defaults.h"
#include "control/policy/piped_downloads.h"

namespace provost {
namespace {

template <class Value>
bool holds(const std::vector<Value>& condition, const auto& actual) {
  return condition.empty() || std::ranges::find(condition, actual) != condition.end();
}

bool holds(std::optional<bool> condition, bool actual) {
  return !condition || *condition == actual;
}

bool pattern_holds(const std::vector<std::string>& patterns, const std::string& text) {
  return patterns.empty() ||
         (!text.empty() && std::ranges::any_of(patterns, [&](const auto& pattern) {
           return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
         }));
}

bool caller_holds(const Match& match, const Identity& caller) {
  const auto is_named = [&](const std::string& group) { return holds(match.group, group); };
  return holds(match.tenant, caller.tenant) && holds(match.user, caller.user) &&
         holds(match.role, caller.role) && pattern_holds(match.agent, caller.agent) &&
         pattern_holds(match.workload, caller.workload) &&
         (match.group.empty() || std::ranges::any_of(caller.groups, is_named));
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

// What is uncertain counts as a match for a rule that restricts, and as none for one that allows.
bool particulars_hold(const Rule& rule, const Facts& facts) {
  const Match& match = rule.match;
  if (facts.call && facts.call->is_uncertain && !match.target.empty()) {
    return rule.effect != Effect::allow && command_holds(match.command, facts);
  }
  return pattern_holds(match.target, printable(facts.target)) &&
         command_holds(match.command, facts);
}

bool matches(const Rule& rule, const Facts& facts) {
  const Match& match = rule.match;
  const Capability* capability = facts.call ? facts.call->capability : nullptr;
  const auto is_named = [&](std::string_view type) { return holds(match.action, type); };
  return std::ranges::any_of(facts.types, is_named) && caller_holds(match, facts.caller) &&
         pattern_holds(match.capability, capability == nullptr ? "" : capability->name) &&
         (match.isolation.empty() ||
          (!facts.call && holds(match.isolation, facts.environment.isolation))) &&
         (match.provider.empty() ||
          (!facts.call && holds(match.provider, facts.environment.provider_name()))) &&
         holds(match.write, facts.environment.write) &&
         (!match.destructive || holds(match.destructive, facts.destructive() != nullptr)) &&
         holds(match.install, facts.is_install) &&
         (!match.piped_download || holds(match.piped_download, runs_download(facts.commands))) &&
         (match.risk.empty() || holds(match.risk, facts.risk())) &&
         workspace_holds(match.workspace, facts.environment.workspace) &&
         particulars_hold(rule, facts) && grants_hold(match, facts);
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

bool may_decide(const Rule& rule, const Facts& facts) {
  if (rule.effect != Effect::allow) {
    return rule.effect.has_value();
  }
  return facts.call ? speaks_of_call(rule.match, *facts.call)
                    : names_all_destructive(rule.match.command, facts);
}

void apply_rule(const Rule& rule, const Facts& facts, RuleFindings& findings) {
  if (rule.report_only) {
    if (rule.effect) {
      findings.reported.push_back({rule.id, *rule.effect});
    }
    return;
  }
  if (!rule.require_checks.empty()) {
    findings.requiring.push_back(&rule);
  }
  findings.granted.push_back(&rule.grant);
  if (rule.effect == Effect::ask && std::ranges::count(findings.approvals, rule.approval) == 0) {
    findings.approvals.push_back(rule.approval);
  }
  if (may_decide(rule, facts) &&
      (findings.deciding == nullptr || rule.effect > findings.deciding->effect)) {
    findings.deciding = &rule;
  }
}

void apply_list(const std::vector<Rule>& rules, const Facts& facts, RuleFindings& findings) {
  for (const Rule& rule : rules) {
    if (matches(rule, facts)) {
      apply_rule(rule.opa.empty() ? rule : findings.consulted.emplace_back(facts.consult(rule)),
                 facts, findings);
    }
  }
}

bool may_restrict(const Rule& rule, const Capability& capability) {
  const Match& match = rule.match;
  const bool is_for_others = !match.workspace.empty() || match.write == true ||
                             match.destructive == true || !match.isolation.empty() ||
                             !match.provider.empty() ||
                             (!match.command.empty() && match.action.empty());
  return !rule.report_only && (rule.effect > Effect::allow || !rule.opa.empty()) &&
         !is_for_others && holds(match.action, CallAction::type) &&
         holds(match.network, NetworkLevel::none) && match.secret.empty() &&
         (holds(match.risk, worst_grade(capability)) ||
          holds(match.risk, grade(capability, Role::owner))) &&
         pattern_holds(match.capability, capability.name);
}

}  // namespace

const SeenCommand* Facts::destructive() const {
  const auto found = std::ranges::find_if(commands, &SeenCommand::is_destructive);
  return found == commands.end() ? nullptr : &*found;
}

Risk Facts::risk() const {
  if (call) {
    return call->risk;
  }
  Risk highest = environment.write || !environment.profile.empty() ? Risk::medium : Risk::low;
  if (destructive() != nullptr) {
    highest = environment.write ? Risk::high : Risk::medium;
  }
  for (const Grants* asked : grants) {
    highest = std::max(highest, risk_of(*asked));
  }
  return highest;
}

bool is_ruled(const RuleSet& rules, const std::string& tenant, const Capability& capability) {
  const auto restricts = [&](const Rule& rule) { return may_restrict(rule, capability); };
  const auto own = rules.for_tenants.find(tenant);
  return std::ranges::any_of(rules.common, restricts) ||
         (own != rules.for_tenants.end() && std::ranges::any_of(own->second, restricts));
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
