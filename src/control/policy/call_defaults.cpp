#include "control/policy/call_defaults.h"

#include "control/capabilities/grading.h"
#include "control/capabilities/guarded_hosts.h"

namespace provost {

CallFacts facts_of_call(const Identity& caller, const CallAction& action,
                        const Resolution& resolution, bool is_strictly_guarded) {
  const Capability* capability = resolution.capability.get();
  return {
      capability, capability == nullptr ? Risk::high : grade(*capability, caller.role),
      capability != nullptr && action.request && !action.request->is_exact && is_strictly_guarded};
}

Decision decide_call_by_default(const Facts& facts) {
  const CallFacts& call = *facts.call;
  if (call.capability == nullptr) {
    return {Effect::deny, std::string(guarded_host_rule),
            "capabilities act on this host, and this write is none of them; the operator can add "
            "a rule such as {id: my-writes, match: {action: request, target: '" +
                std::string(facts.target) + "'}, effect: ask}"};
  }
  if (call.risk == Risk::high) {
    return {Effect::ask, "builtin.high-risk", call.capability->name + " is high-risk"};
  }
  return {Effect::allow, "builtin.default", "no rule objects, and it is not high-risk"};
}

bool speaks_of_call(const Match& match, const CallFacts& call) {
  if (call.capability == nullptr) {
    return !match.action.empty();
  }
  return call.risk != Risk::high || !match.action.empty() || !match.capability.empty() ||
         !match.target.empty() || !match.risk.empty();
}

}  // namespace provost
