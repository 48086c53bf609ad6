// Ends the work of a revoked token, of an expired delegation, or of a stopped tenant's agents.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "contract/identity.h"
#include "contract/tenant.h"

namespace provost {

class Harness;
class Transaction;
struct Services;

struct Withdrawal {
  std::string tenant;
  std::string token_id;  // with those delegated from it; empty: all of the tenant's agents

  std::string reason() const;
};

// Whether it takes away the authority of an identity.
std::function<bool(const Identity&)> concern_of(Services& services, const Withdrawal& withdrawal);

// In the transaction that takes the authority away, so that a crash leaves the rest to be done.
void note_withdrawal(Transaction& transaction, const Withdrawal& withdrawal);
void forget_withdrawal(Transaction& transaction, const Withdrawal& withdrawal);

// Returns once the operations are seen to be gone and the living environments are stopped. If one
// cannot be ended, it ends the others and then throws.
EndedWork carry_out(Services& services, Harness& harness, const Withdrawal& withdrawal);

// What carry_out() has each replica do.
EndedWork end_own_work(Services& services, Harness& harness, const Withdrawal& withdrawal);

// Those that an earlier daemon did not finish.
void finish_withdrawals(Services& services, Harness& harness);

// Ends the commands, approvals and living environments of delegated tokens as these expire.
// Otherwise an agent could outlast its delegation by leaving a process running.
class ExpiryWatch {
 public:
  ExpiryWatch(Services& services, Harness& harness);

  // For a token that is delegated from now on.
  void expect(Time expiry);

 private:
  void watch(const std::stop_token& stop);
  void sweep();
  void heed_other_replicas();

  Services& services_;
  Harness& harness_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Time next_;  // of a sweep; the first is for what expired while no daemon ran
  Time swept_at_;
  std::uint64_t take_overs_ = 0;
  std::jthread thread_;
};

}  // namespace provost
