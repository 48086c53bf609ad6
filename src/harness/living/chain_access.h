// What the lifecycle of living environments needs from the chain.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "contract/environment_record.h"

namespace provost {

class CheckedTicket;

// A LifecycleAction that has been allowed, and whose intent is durable.
struct Authority {
  const CheckedTicket& ticket;
  const Proposal& proposal;
  const Resolution& resolution;
  const Operation& operation;
};

class ChainAccess {
 public:
  using Work = std::function<void(const Authority&)>;

  virtual ~ChainAccess() = default;

  // Takes a LifecycleAction through the chain on this thread, and returns its outcome. `work` is
  // not called if it is denied, cannot be dispatched, or has an id that is known. What `work`
  // throws is recorded, and thrown again.
  virtual std::shared_ptr<const Operation> perform(const Identity& caller, Proposal proposal,
                                                   const Work& work) = 0;

  // The same for authority that the environment has had all along. Nobody is asked: its approval
  // still covers it, or it is denied.
  virtual std::shared_ptr<const Operation> renew(const Identity& owner, Proposal proposal,
                                                 const Work& work) = 0;

  // For its start command, which that approval covers too. Returns once the operation is in the
  // ledger. It goes on in the background.
  virtual void launch(const Identity& caller, Proposal proposal) = 0;

  // A VerifyAction without checks, which no rule of the operator's can deny.
  virtual std::shared_ptr<const Operation> save_changes(const Identity& owner,
                                                        const std::string& environment_id) = 0;

  // The same for the quarantined environment of a single operation.
  virtual std::shared_ptr<const Operation> save_again(const EnvironmentRecord& record) = 0;

  // Returns when each operation that has entered the environment has its outcome.
  virtual void cancel_all(const std::string& tenant, const std::string& environment_id) = 0;
};

}  // namespace provost
