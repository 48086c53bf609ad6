// Execution's side of a ticket. It holds public keys only, so it can check one and never make one.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "base/signing.h"
#include "contract/decision.h"
#include "contract/identity.h"
#include "contract/proposal.h"

namespace provost {

class Revocations;

// In the order in which they are looked for.
enum class TicketFault : std::uint8_t {
  malformed,
  bad_signature,
  wrong_audience,
  wrong_tenant,
  wrong_subject,
  wrong_operation,
  not_yet_valid,
  expired,
  wrong_target,
  wrong_scope,
  wrong_fingerprint,
  revoked,
};
constexpr auto names_of(TicketFault) {
  return names("malformed", "bad_signature", "wrong_audience", "wrong_tenant", "wrong_subject",
               "wrong_operation", "not_yet_valid", "expired", "wrong_target", "wrong_scope",
               "wrong_fingerprint", "revoked");
}

struct TicketRefusal {
  TicketFault fault = TicketFault::malformed;
  std::string detail;

  // As in "the ticket was refused (expired): it was good until ...".
  std::string message() const;
};

// Proof that a ticket passed every check.
class CheckedTicket {
 public:
  const TicketClaims& claims() const { return claims_; }

 private:
  friend class TicketChecker;
  explicit CheckedTicket(TicketClaims claims) : claims_(std::move(claims)) {}

  TicketClaims claims_;
};

using TicketCheck = std::variant<CheckedTicket, TicketRefusal>;

class TicketChecker {
 public:
  TicketChecker(std::vector<PublicKey> keys, std::string audience, const Revocations& revocations);

  // `resolution` must have been worked out afresh, not taken from whoever brought the ticket.
  TicketCheck check(std::string_view ticket, const Identity& caller,
                    const std::string& operation_id, const Resolution& resolution, Time at) const;

  // For an operation that an earlier daemon dispatched under this ticket. Expiry limits only
  // admission. A revocation is the caller's to act on, since there is running work to stop.
  TicketCheck check_dispatched(std::string_view ticket, const Identity& caller,
                               const std::string& operation_id) const;

  // What a well-signed ticket says, such as which operation it is for. This grants nothing.
  std::variant<TicketClaims, TicketRefusal> read(std::string_view ticket) const;

 private:
  std::vector<PublicKey> keys_;
  std::string audience_;
  const Revocations& revocations_;
  // A ticket is read twice, and the keys never change, so the same bytes verify the same way.
  mutable std::mutex mutex_;
  mutable std::map<std::string, TicketClaims, std::less<>> opened_;
};

}  // namespace provost
