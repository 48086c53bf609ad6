#include "harness/e2b/egress/prospect.h"

#include <algorithm>

#include "control/policy/grantable.h"
#include "control/policy/granting.h"
#include "harness/living/authority.h"
#include "harness/living/denial.h"

namespace provost::e2b {
namespace {

// As a ticket's scope has them, which OPA is shown.
std::vector<std::string> scope_for(const Action& action, const Grants& grants) {
  std::vector<std::string> scope{std::string(type_of(action)),
                                 "network:" + std::string(name_of(grants.network.level()))};
  for (const std::string& name : grants.sent_secrets()) {
    scope.push_back("secret:" + name);
  }
  return scope;
}

}  // namespace

Prospect::Prospect(const Policy& policy, std::vector<Identity> callers, EnvironmentSpec spec,
                   LivingTerms terms, std::string environment_id)
    : policy_(policy),
      callers_(std::move(callers)),
      spec_(std::move(spec)),
      terms_(std::move(terms)),
      environment_id_(std::move(environment_id)) {}

RuleGrant Prospect::granted(const Grants& grants) const {
  const std::shared_ptr<const PolicyEdition> edition = policy_.edition();
  const auto granted_in = [&](const Identity& caller, const Case& asked) {
    return granted_for(edition->rules, caller, asked.proposal, asked.resolution);
  };
  RuleGrant common = granted_in(subject(), command_case(grants));
  for (const Identity& caller : callers_) {
    common = common_grant(common, granted_in(caller, lifecycle_case(grants)));
  }
  return common;
}

bool Prospect::is_denied_for_network(const Grants& grants) const {
  Grants offline = grants;
  offline.network = {.stated_level = NetworkLevel::none};
  const auto is_worse = [&](const Identity& caller, const Case& with, const Case& without) {
    return decide(caller, with).effect == Effect::deny &&
           decide(caller, without).effect != Effect::deny;
  };
  return is_worse(subject(), command_case(grants), command_case(offline)) ||
         std::ranges::any_of(callers_, [&](const Identity& caller) {
           return is_worse(caller, lifecycle_case(grants), lifecycle_case(offline));
         });
}

// What the environment itself is denied is left to the chain, which records it.
void Prospect::require_commands_granted(const Grants& grants) const {
  if (!grants.has_network() && grants.secret_names().empty()) {
    return;
  }
  const RuleGrant common = granted(grants);
  if (!find_ungranted(subject(), {&grants}, {&common}) ||
      decide(callers_.back(), lifecycle_case(grants)).effect == Effect::deny) {
    return;
  }
  if (const Decision decision = decide(subject(), command_case(grants));
      decision.effect == Effect::deny) {
    throw Denial("its commands would be denied: " + decision.reason, decision.rule_id);
  }
}

Prospect::Case Prospect::lifecycle_case(const Grants& grants) const {
  EnvironmentSpec spec = spec_;
  spec.grants = grants;
  const LifecycleVerb verb =
      environment_id_.empty() ? LifecycleVerb::create : LifecycleVerb::update;
  Case asked{lifecycle_proposal(verb, environment_id_, spec, terms_)};
  asked.resolution.target = "workspace:empty";
  asked.resolution.scope = scope_for(asked.proposal.action, grants);
  asked.resolution.environment = std::move(spec);
  return asked;
}

// A grant for only some commands would have all others denied, so this one is none in particular.
Prospect::Case Prospect::command_case(const Grants& grants) const {
  const std::string id = environment_id_.empty() ? "env_" : environment_id_;
  Case asked{{.action = ExecAction{{"true"}}}};
  asked.proposal.environment.reference = id;
  asked.resolution.target = "environment:" + id;
  asked.resolution.scope = scope_for(asked.proposal.action, grants);
  asked.resolution.environment = spec_;
  asked.resolution.environment.grants = grants;
  asked.resolution.environment_id = id;
  return asked;
}

Decision Prospect::decide(const Identity& caller, const Case& asked) const {
  return policy_.decide(caller, asked.proposal, asked.resolution);
}

}  // namespace provost::e2b
