// What policy would say to a sandbox with certain grants. It judges them when the environment gets
// them and again with every command, so both are asked. Nothing is recorded, and nothing allowed.
#pragma once

#include <string>
#include <vector>

#include "contract/proposal.h"
#include "control/policy/policy.h"

namespace provost::e2b {

class Prospect {
 public:
  // The first of `callers` is the sandbox's own subject. With no id, it is yet to be made.
  Prospect(const Policy& policy, std::vector<Identity> callers, EnvironmentSpec spec,
           LivingTerms terms, std::string environment_id);

  const Identity& subject() const { return callers_.front(); }

  // What the rules that match such a sandbox grant to all the callers.
  RuleGrant granted(const Grants& grants) const;

  // Whether something is denied with this network that would not be with none.
  bool is_denied_for_network(const Grants& grants) const;

  // Throws `forbidden` if it could get these grants, and then run no command for want of them.
  void require_commands_granted(const Grants& grants) const;

 private:
  struct Case {
    Proposal proposal;
    Resolution resolution;
  };

  Case lifecycle_case(const Grants& grants) const;
  Case command_case(const Grants& grants) const;
  Decision decide(const Identity& caller, const Case& asked) const;

  const Policy& policy_;
  std::vector<Identity> callers_;
  EnvironmentSpec spec_;
  LivingTerms terms_;
  std::string environment_id_;
};

}  // namespace provost::e2b
