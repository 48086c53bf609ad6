// The policy service: decides on proposals, and is the only holder of the key that signs tickets.
//
// Built-in prohibitions come first and are final. Among the operator's rules, deny beats ask and
// ask beats allow. Built-in defaults apply where none of those decides. Safe for many threads.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/signing.h"
#include "control/policy/edition.h"
#include "control/policy/opa.h"
#include "control/policy/prohibitions.h"

namespace provost {

inline constexpr Duration default_ticket_ttl = std::chrono::minutes(5);

struct PolicySettings {
  ProtectedPaths protected_paths;
  RuleSet rules;
  Duration ticket_ttl = default_ticket_ttl;
};

struct IssuedTicket {
  std::string text;  // a compact JWS
  TicketClaims claims;
};

struct Ruling {
  Decision decision;
  std::optional<IssuedTicket> ticket;  // only if the decision allows
};

class Policy {
 public:
  Policy(PolicySettings settings, SigningKey ticket_key, std::string audience);

  // A caller whom prohibit_caller() stops is denied whatever `resolution` holds, so that caller's
  // host paths need not be resolved. `ask` becomes `allow` if the resolution has an approval for
  // exactly this, with all the yeses that the rules ask for now.
  Decision decide(const Identity& caller, const Proposal& proposal,
                  const Resolution& resolution) const;

  // Decides, and signs a ticket for what it allows. The proposal must have its operation_id.
  Ruling authorize(const Identity& caller, const Proposal& proposal, const Resolution& resolution,
                   Time at) const;

  // The same for saving what an environment has changed before it goes, which no rule can deny.
  Ruling authorize_clean_up(const Identity& owner, const Proposal& proposal,
                            const Resolution& resolution, Time at) const;

  // What the rules ask of the place where this would run. The resolution needs only its spec.
  Isolation least_isolation(const Identity& caller, const Proposal& proposal,
                            const Resolution& resolution) const;

  void replace_rules(RuleSet rules);
  // How OPA is reached. Set it before the first decision.
  void set_way_out(PostJson post) { post_ = std::move(post); }

  // A hash of the built-in rules' version and the operator's rules.
  std::string version() const;

  // The same object until the rules change.
  std::shared_ptr<const PolicyEdition> edition() const;
  // Counts those changes. Cheap enough to read before every packet.
  const std::atomic<std::uint64_t>& changes() const { return changes_; }

 private:
  Ruling rule_on(Decision decision, const Identity& caller, const Proposal& proposal,
                 const Resolution& resolution, Time at) const;

  ProtectedPaths protected_paths_;
  Duration ticket_ttl_;
  SigningKey ticket_key_;
  std::string audience_;
  PostJson post_;

  mutable std::mutex mutex_;
  std::shared_ptr<const PolicyEdition> edition_;
  std::atomic<std::uint64_t> changes_ = 0;
};

}  // namespace provost
