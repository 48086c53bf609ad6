#include "control/policy/revocations.h"

#include "contract/validation.h"

namespace provost {

void Revocations::revoke(Transaction& transaction, const Identity& caller,
                         const std::string& nonce) {
  validate_name(nonce, "the ticket's nonce");
  const std::size_t added = transaction.execute(
      "INSERT INTO revoked_tickets (tenant, nonce, revoked_at) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, nonce) DO NOTHING",
      {caller.tenant, nonce, format_time(now())});
  if (added > 0) {
    audit_.append(transaction, caller.tenant, "ticket.revoked",
                  {{"subject", caller.subject()}, {"ticket_nonce", nonce}});
  }
}

bool Revocations::is_revoked(const std::string& tenant, const std::string& nonce) const {
  return database_.read()
      .find_integer("SELECT 1 FROM revoked_tickets WHERE tenant = $1 AND nonce = $2",
                    {tenant, nonce})
      .has_value();
}

}  // namespace provost
