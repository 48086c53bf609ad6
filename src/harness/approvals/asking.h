// Opens the approvals that policy asks for.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/http/problem.h"
#include "contract/approval.h"
#include "harness/approvals/announcer.h"
#include "harness/approvals/lobby.h"

namespace provost {

class Asking {
 public:
  explicit Asking(Services& services) : announcer(services), services_(services) {}

  // In the transaction that admits an operation which is `awaiting_approval`. Opens its approval,
  // or makes it the duplicate of an identical one that waits already.
  void park(Transaction& transaction, Operation& operation, const Proposal& proposal,
            const Resolution& resolution, const SubmitOptions& options);

  // For a caller who must ask again. Returns the approval that has been given for this, which is
  // then used up by `operation`. Otherwise it sees to it that one is pending, and throws a 403
  // Problem with its `approval_id`.
  std::shared_ptr<const Approval> claim(const Operation& operation, const Proposal& proposal,
                                        const Resolution& resolution);
  // Whether claim() has opened one for this that is still open.
  bool expects_claim(const Identity& caller, const std::string& binding) const;
  // For a ticket that is handed to the caller. To revoke one is to take back the approval.
  void note_ticket(const Approval& claimed, const std::string& nonce);
  // What claim() has returned for the operation; or null.
  std::shared_ptr<const Approval> claimed_by(const Identity& caller,
                                             const std::string& operation_id);

  static std::string alarm_key(const Approval& approval) {
    return approval.caller.tenant + " " + approval.approval_id;
  }

  Lobby lobby;
  Announcer announcer;
  AlarmClock alarms;  // one for each open approval

 private:
  Approval open(Transaction& transaction, const Operation& operation, const Proposal& proposal,
                const Resolution& resolution, Sequel sequel, const SubmitOptions& options = {});

  std::shared_ptr<const Approval> claim_again(const Operation& operation,
                                              const Resolution& resolution,
                                              const std::string& binding, std::string& news);
  std::optional<std::string> bring_up_to_date(Transaction& transaction, Approval& approval,
                                              const Resolution& resolution);

  Services& services_;
};

}  // namespace provost
