// Where the chain meets the quotas: what a proposal asks of them, and the step `queue`.
#pragma once

#include <functional>
#include <memory>

#include "harness/quotas.h"
#include "harness/services.h"
#include "harness/submit_options.h"

namespace provost {

class Queueing {
 public:
  // `default_limits` are the operator's.
  Queueing(Services& services, std::function<ResourceBudget()> default_limits);

  Quotas& quotas() { return quotas_; }

  // At admission, outside any transaction. Throws OverQuota. The result, which may be null, is for
  // InFlight::add().
  std::shared_ptr<QuotaPlace> admit(const Identity& caller, const Proposal& proposal,
                                    const Resolution& resolution,
                                    const SubmitOptions& options = {});
  // In its place, for an operation that is to wait for an approval. It counts towards the rate now,
  // and not again when it is approved.
  void park(const Identity& caller, const Proposal& proposal, const SubmitOptions& options);
  // As admit(), for an operation that is in the ledger already, such as one that has been approved.
  // Only a sandbox that can never fit is refused.
  std::shared_ptr<QuotaPlace> readmit(const Operation& operation, const Resolution& resolution);

  // The step `queue`, for a place that is not granted yet. Throws if the operation is asked to end,
  // and then cancels it; also if the rules have changed meanwhile, and no longer allow it as it is.
  //
  // Returns how long it took. That time does not count against the operation's ticket.
  Duration wait(QuotaPlace& place, const Operation& operation, const Proposal& proposal,
                const Resolution& resolution, Interrupts& interrupts);

 private:
  Demand demand_of(const Action& action, const Resolution& resolution,
                   QuotaStanding standing) const;
  void update_holdings(LivingHoldings& holdings) const;

  Services& services_;
  std::function<ResourceBudget()> default_limits_;
  Quotas quotas_;
};

}  // namespace provost
