// The first half of the chain: from a proposal to its entry in the ledger. chain.h is the second.
#pragma once

#include <memory>
#include <optional>
#include <string>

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
  std::optional<Admitted> admitted;  // absent if it was denied, or is known already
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

  Entry admit(const Identity& caller, Proposal proposal, const SubmitOptions& options = {});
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
  bool is_repeat(const Identity& caller, const Proposal& proposal) const;
  Entry enter(const Identity& caller, Proposal proposal, Resolution resolution, Ruling ruling,
              const SubmitOptions& options = {});

  Services& services_;
  InFlight& in_flight_;
  Environments& environments_;
  Queueing& queueing_;
  ManifestMaker manifests_{services_};
};

// Whether require_ticket() threw this for a reason that a new ticket would not have.
bool is_stale_ticket(const std::exception& error);

// Throws `forbidden`, and audits why, unless the ticket is good for exactly this. It has not aged
// during `time_in_queue`.
CheckedTicket require_ticket(Services& services, const std::string& ticket, const Identity& caller,
                             const std::string& operation_id, const Resolution& resolution,
                             Duration time_in_queue = {});

}  // namespace provost
