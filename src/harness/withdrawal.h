// Ends the work of a revoked token or of a stopped tenant's agents.
#pragma once

#include <string>

#include "contract/tenant.h"

namespace provost {

class Harness;
class Transaction;
struct Services;

struct Withdrawal {
  std::string tenant;
  std::string token_id;  // with those delegated from it; empty: all of the tenant's agents
};

// In the transaction that takes the authority away, so that a crash leaves the rest to be done.
void note_withdrawal(Transaction& transaction, const Withdrawal& withdrawal);
void forget_withdrawal(Transaction& transaction, const Withdrawal& withdrawal);

// Returns once the operations are seen to be gone and the living environments are stopped. If one
// cannot be ended, it ends the others and then throws.
EndedWork carry_out(Services& services, Harness& harness, const Withdrawal& withdrawal);

// Those that an earlier daemon did not finish.
void finish_withdrawals(Services& services, Harness& harness);

}  // namespace provost
