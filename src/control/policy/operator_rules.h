// Applies the operator's rules to one proposal.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "control/policy/commands.h"
#include "control/policy/rule.h"

namespace provost {

struct CallFacts {
  const Capability* capability = nullptr;  // null: a caught request that matches none
  Risk risk = Risk::low;
  // It is a caught request whose arguments could not be read, so it may be for any target.
  bool is_uncertain = false;
};

// What rules can ask about a proposal.
struct Facts {
  const Identity& caller;
  const EnvironmentSpec& environment;  // resolved
  std::vector<SeenCommand> commands;
  std::vector<const Grants*> grants;
  // The action's type, and `exec` too if it has commands run.
  std::vector<std::string_view> types{ExecAction::type};
  std::string_view target;
  std::optional<CallFacts> call;
  // Gives a rule that has `opa` its effect.
  std::function<Rule(const Rule&)> consult;
  bool is_install = false;

  // The first destructive command, or null.
  const SeenCommand* destructive() const;
  // Medium if it is destructive, writes in place, uses a secret or has the open network. High if it
  // is destructive in place, or is shown a secret's value.
  Risk risk() const;
};

struct RuleFindings {
  // The first matching rule with the strongest effect, or null.
  const Rule* deciding = nullptr;
  // Every matching rule that requires checks.
  std::vector<const Rule*> requiring;
  std::vector<const RuleGrant*> granted;
  std::vector<ApprovalNeed> approvals;  // of every matching rule that asks
  std::vector<RuleReport> reported;
  std::list<Rule> consulted;  // `deciding` may point here
};

// Whether some call of the capability may be asked about or denied by a rule that is about calls.
bool is_ruled(const RuleSet& rules, const std::string& tenant, const Capability& capability);

// A rule matches if any of the commands does. But it allows only if it also names every
// destructive command or what runs it, so that `ls*` does not allow `ls; rm -r .`.
RuleFindings apply_rules(const RuleSet& rules, const Facts& facts);

}  // namespace provost
