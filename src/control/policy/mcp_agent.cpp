#include "control/policy/mcp_agent.h"

#include "base/error.h"
#include "contract/action.h"
#include "contract/capability.h"
#include "control/capabilities/grading.h"
#include "control/policy/delegation.h"
#include "control/policy/operator_rules.h"

namespace provost {
namespace {

constexpr std::string_view mcp_agent_name = "@mcp";

}  // namespace

Identity mcp_agent_of(const Identity& starter) {
  const Identity owner = Identity::owner();
  if (starter.role == Role::admin && starter.tenant == owner.tenant && starter.user == owner.user) {
    throw Error(ErrorKind::forbidden,
                "the model of an admin called `owner` would have the subject of the owner's own; "
                "use a token of another user");
  }
  Identity agent = starter;
  if (starter.role != Role::agent) {
    agent.role = Role::agent;
    agent.agent = mcp_agent_name;
    agent.signed_in = false;
    agent.delegators = {starter.subject()};
  }
  return agent;
}

Identity starter_of(const Identity& caller) {
  const bool is_mcp_agent = caller.agent == mcp_agent_name && caller.delegators.size() == 1;
  return is_mcp_agent ? identity_of_subject(caller.tenant, caller.delegators.front()) : caller;
}

bool has_owners_spec(const Identity& caller) {
  return caller.role == Role::owner ||
         (caller.agent == mcp_agent_name && starter_of(caller).role == Role::owner);
}

bool may_ever_call(const RuleSet& rules, const Identity& caller, const Capability& capability) {
  using Items = std::vector<std::string>;
  const DelegatedScope needed{.capabilities = Items{capability.name},
                              .actions = Items{std::string(CallAction::type)},
                              .allow = Items(),
                              .secrets = Items(),
                              .profiles = Items()};
  if (find_excess(needed, caller.scope)) {
    return false;
  }
  // With no target and no command, only the rules that ask about neither can match.
  const EnvironmentSpec nowhere;
  const Facts facts{.caller = caller,
                    .environment = nowhere,
                    .grants = {&nowhere.grants},
                    .types = {CallAction::type},
                    .call = CallFacts{&capability, grade(capability, caller.role)},
                    .consult = [](const Rule&) { return Rule(); }};
  const RuleFindings findings = apply_rules(rules, facts);
  return findings.deciding == nullptr || findings.deciding->effect != Effect::deny;
}

}  // namespace provost
