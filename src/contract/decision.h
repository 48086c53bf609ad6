// What policy says about a proposal, and the ticket that says it to execution.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/check.h"

namespace provost {

// Among matching rules, a later value beats an earlier one.
enum class Effect : std::uint8_t { allow, ask, deny };
constexpr auto names_of(Effect) {
  return names("allow", "ask", "deny");
}

enum class Risk : std::uint8_t { low, medium, high };
constexpr auto names_of(Risk) {
  return names("low", "medium", "high");
}

// The yeses that one rule asks for.
struct ApprovalNeed {
  std::string group;  // empty: any approver or admin, or the owner
  std::uint8_t count = 1;
  bool signed_in = false;
  std::optional<Duration> ttl;

  // As in "2 signed-in approvers of the group ops".
  std::string text() const {
    return std::to_string(count) + (signed_in ? " signed-in approver" : " approver") +
           (count == 1 ? "" : "s") + (group.empty() ? "" : " of the group " + group);
  }

  bool operator==(const ApprovalNeed&) const = default;

  static void describe(auto& self, auto& field) {
    field("group", self.group);
    field("count", self.count);
    field("signed_in", self.signed_in);
    field("ttl_ms", self.ttl);
  }
};

// What a rule in report-only mode would have said.
struct RuleReport {
  std::string rule_id;
  Effect effect = Effect::deny;

  static void describe(auto& self, auto& field) {
    field("rule_id", self.rule_id);
    field("effect", self.effect, required);
  }
};

struct Decision {
  Effect effect = Effect::deny;
  std::string rule_id;
  std::string reason;
  Risk risk = Risk::low;
  std::string policy_version;
  std::vector<DeclaredCheck> required_checks;
  std::vector<ApprovalNeed> approvals;  // all must be met
  std::vector<RuleReport> reported;

  // So it is for a rule that gives no reason of its own.
  bool reason_names_rule() const { return reason.starts_with("the rule " + rule_id + " "); }

  static void describe(auto& self, auto& field) {
    field("effect", self.effect);
    field("rule_id", self.rule_id);
    field("reason", self.reason);
    field("risk", self.risk);
    field("policy_version", self.policy_version);
    field("required_checks", self.required_checks);
    field("approvals", self.approvals);
    field("reported", self.reported);
  }
};

// The payload of a ticket, which is a JWS. Times are seconds since 1970, as JWT has them.
struct TicketClaims {
  int version = 1;
  std::string operation_id;
  std::string audience;
  std::string subject;
  std::string tenant;
  std::string fingerprint;
  std::string target;
  std::string scope;  // words with spaces between them, as RFC 8693 has it
  Risk risk = Risk::low;
  std::string policy_version;
  std::int64_t issued_at = 0;
  std::int64_t expires_at = 0;
  std::string nonce;

  static void describe(auto& self, auto& field) {
    field("version", self.version, required);
    field("operation_id", self.operation_id, required);
    field("aud", self.audience, required);
    field("sub", self.subject, required);
    field("tenant", self.tenant, required);
    field("fingerprint", self.fingerprint, required);
    field("target", self.target, required);
    field("scope", self.scope, required);
    field("risk", self.risk, required);
    field("policy_version", self.policy_version, required);
    field("iat", self.issued_at, required);
    field("exp", self.expires_at, required);
    field("nonce", self.nonce, required);
  }
};

}  // namespace provost
