// What `provost policy explain`, `suggest` and `history` say about the network.
#pragma once

#include <string>
#include <vector>

#include "contract/decision.h"
#include "contract/proposal.h"

namespace provost {

struct DestinationQuestion {
  std::string destination;  // '[METHOD ]HOST[:PORT][/PATH]'; no port means 443
  Proposal proposal;

  static void describe(auto& self, auto& field) {
    field("destination", self.destination, required);
    field("proposal", self.proposal, required);
  }
};

struct DestinationAnswer {
  std::string destination;
  Effect effect = Effect::deny;
  std::string rule_id;
  std::string reason;
  std::string hint;
  std::string policy_version;
  bool intercepted = false;
  std::vector<std::string> secrets;  // those that are for it

  static void describe(auto& self, auto& field) {
    field("destination", self.destination);
    field("effect", self.effect);
    field("rule_id", self.rule_id);
    field("reason", self.reason);
    field("hint", self.hint);
    field("policy_version", self.policy_version);
    field("intercepted", self.intercepted);
    field("secrets", self.secrets);
  }
};

struct NetworkSuggestion {
  std::vector<std::string> allow;
  std::vector<std::string> check_allow;
  std::string flags;  // both lists, as one would type them

  std::uint64_t operations = 0;
  std::uint64_t succeeded = 0;
  std::vector<std::string> blocked;            // as HOST:PORT
  std::vector<std::string> unexpected_egress;  // reached under `open`, with no rule for it
  std::vector<std::string> unused_rules;
  std::uint64_t policy_exceptions = 0;

  static void describe(auto& self, auto& field) {
    field("allow", self.allow);
    field("check_allow", self.check_allow);
    field("flags", self.flags);
    field("operations", self.operations);
    field("succeeded", self.succeeded);
    field("blocked", self.blocked);
    field("unexpected_egress", self.unexpected_egress);
    field("unused_rules", self.unused_rules);
    field("policy_exceptions", self.policy_exceptions);
  }
};

struct PolicyChange {
  std::string policy_version;
  Time created_at;
  std::vector<std::string> added;
  std::vector<std::string> removed;
  std::uint64_t exceptions = 0;

  static void describe(auto& self, auto& field) {
    field("policy_version", self.policy_version);
    field("created_at", self.created_at);
    field("added", self.added);
    field("removed", self.removed);
    field("exceptions", self.exceptions);
  }
};

}  // namespace provost
