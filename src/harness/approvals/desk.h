// Where people decide on approvals, and where a decision is acted on. An agent sees only its own
// approvals, and only the owner may name another tenant. Safe to use from many threads.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/elsewhere.h"
#include "contract/approval.h"
#include "contract/operation.h"
#include "contract/replica.h"

namespace provost {

class Dispatcher;
struct Services;

class ApprovalDesk {
 public:
  explicit ApprovalDesk(Dispatcher& dispatcher);

  // Takes up what an earlier daemon left open.
  void start();
  void stop();
  // The same for those that were another replica's.
  void inherit(const std::vector<Approval>& left);
  // Does what is due, or sets the alarm for when something will be. A parked operation goes on at
  // the replica that has it.
  void attend(const std::string& tenant, const std::string& approval_id);

  using Tenant = std::optional<std::string>;
  std::vector<Approval> list(const Identity& caller, const Tenant& tenant,
                             const ApprovalFilter& filter) const;
  Approval find(const Identity& caller, const Tenant& tenant, const std::string& approval_id) const;

  // One no denies. With the last yes that is needed, policy decides again and the operation goes
  // on. Safe to repeat. Throws `forbidden` for a voter who has no say, and `conflict` once it has
  // been decided otherwise. A no still counts after the last yes, until the approval is used.
  Approval vote(const Identity& caller, const Tenant& tenant, const std::string& approval_id,
                bool approves, const VoteRequest& request);

  // Cancels a parked operation. False if it is not parked, or no longer.
  bool withdraw(const std::string& tenant, const std::string& operation_id,
                const std::string& reason);

  // For its caller, an admin or the owner. Safe to repeat. Throws `conflict` once it is closed.
  Approval take_back(const Identity& caller, const Tenant& tenant, const std::string& approval_id);
  // Every open one of such callers that is not another replica's. Returns those that this closed.
  std::vector<Approval> withdraw_all(const std::function<bool(const Identity&)>& concerns,
                                     const std::string& reason);

 private:
  std::optional<Replica> holder_of(const Approval& approval) const;
  void take_up(const std::vector<Approval>& left);
  void hand_over(const Approval& approval, const Elsewhere& elsewhere);
  void release(const Approval& approval);
  bool close(const Approval& seen, ApprovalState state, OperationState outcome,
             const std::string& reason);

  Dispatcher& dispatcher_;
  Services& services_;
};

}  // namespace provost
