// The first half of the chain: from a proposal to its entry in the ledger. chain.h is the second.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/approvals/asking.h"
#include "harness/calls/held_requests.h"
#include "harness/harness.h"
#include "harness/in_flight.h"
#include "harness/manifest.h"
#include "harness/services.h"

namespace provost {

class Queueing;

// An operation that is in the ledger as `authorized`, and in flight.
struct Admitted {
  Proposal proposal;
  Resolution resolution;
  Operation operation;
  std::shared_ptr<LiveOperation> live;
};

struct Entry {
  std::string operation_id;
  bool is_new = false;
  std::optional<Admitted> admitted;  // absent if it was denied or parked, or is known already
};

class Gate {
 public:
  Gate(Services& services, InFlight& in_flight, Environments& environments, Queueing& queueing)
      : services_(services),
        in_flight_(in_flight),
        environments_(environments),
        queueing_(queueing) {}

  Services& services() const { return services_; }
  InFlight& in_flight() const { return in_flight_; }
  Queueing& queueing() const { return queueing_; }

  Asking& asking() { return asking_; }
  HeldRequests& held_requests() { return held_requests_; }

  // One that needs an approval is parked; a LifecycleAction is refused instead, see
  // Asking::claim().
  Entry admit(const Identity& caller, Proposal proposal, SubmitOptions options = {});

  // For a parked one whose approval has been given. Its names are resolved and policy decides
  // again, and only then does it get a ticket.
  struct Released {
    Entry entry;  // empty if somebody else has closed the approval
    SubmitOptions options;
  };
  struct Obstacle {
    OperationState state;
    std::string reason;
  };
  std::variant<Released, Obstacle> admit_approved(const Approval& approval);

  // Throws `conflict` if it has an approval, and its files may have changed since that was asked.
  void require_files_as_approved(const Resolution& resolution);

  // For proposals that will share a sandbox with this spec. If one of them would need an approval,
  // the spec comes to name a captured copy of its workspace.
  void capture_if_asked(const Identity& caller, const std::vector<Proposal>& proposals,
                        EnvironmentSpec& spec);

  // Before a call is sent again. Throws unless all is as it was allowed, and still is allowed.
  void require_still_allowed(const Operation& operation, const Proposal& proposal,
                             const Resolution& earlier);

  // For a VerifyAction that no rule can deny.
  Entry admit_clean_up(const Identity& owner, Proposal proposal);
  // For a command in a living environment that an earlier daemon dispatched.
  Admitted readmit(Operation operation);

  // The same in two calls, with the ticket in the caller's hands between them.
  Authorization authorize(const Identity& caller, Proposal proposal);
  Entry admit(const Identity& caller, const std::string& ticket, Proposal proposal);

  Decision preview(const Identity& caller, const Proposal& proposal);

  Resolution resolve_again(const Identity& caller, const Proposal& proposal,
                           const Resolution& earlier);

 private:
  Resolution understand(const Identity& caller, const Proposal& proposal);
  Ruling decide(const Identity& caller, const Proposal& proposal, const Resolution& resolution);
  Decision decide_without_ticket(const Identity& caller, const Proposal& proposal,
                                 const Resolution& resolution) const;
  std::optional<Decision> find_bar(const Identity& caller, const Proposal& proposal,
                                   const Resolution& resolution) const;
  void take_approved_copy(const Identity& caller, Proposal& proposal, Resolution& resolution);
  void pin_workspace(const Identity& caller, Proposal& proposal, Resolution& resolution,
                     bool has_sandbox);
  Ruling ask(const Identity& caller, Proposal& proposal, Resolution& resolution, Decision asking,
             SubmitOptions& options);
  Ruling decide_with_claim(const Identity& caller, const Proposal& proposal, Resolution& resolution,
                           Decision asking);
  void give_ticket(Operation& operation, const Proposal& proposal, const Resolution& resolution,
                   Ruling ruling);
  void commit_in_flight(Transaction& transaction, const Admitted& admitted,
                        std::shared_ptr<QuotaPlace> place);
  bool is_repeat(const Identity& caller, const Proposal& proposal) const;
  Entry enter(const Identity& caller, Proposal proposal, Resolution resolution, Ruling ruling,
              const SubmitOptions& options = {});

  Services& services_;
  InFlight& in_flight_;
  Environments& environments_;
  Queueing& queueing_;
  ManifestMaker manifests_{services_};
  Asking asking_{services_};
  HeldRequests held_requests_;
};

// Where nobody can be asked any more, `ask` is `deny`.
Ruling without_asking(Ruling ruling);

[[noreturn]] void refuse_conflict(const std::string& operation_id);

// Whether require_ticket() threw this for a reason that a new ticket would not have.
bool is_stale_ticket(const std::exception& error);

// Throws `forbidden`, and audits why, unless the ticket is good for exactly this. It has not aged
// during `time_in_queue`.
CheckedTicket require_ticket(Services& services, const std::string& ticket, const Identity& caller,
                             const std::string& operation_id, const Resolution& resolution,
                             Duration time_in_queue = {});

}  // namespace provost
