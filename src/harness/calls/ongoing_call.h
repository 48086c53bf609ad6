// The call of a capability while this daemon works on it, on one thread. It takes the steps of the
// chain without a venue: sending.h sends it, reconciling.h finds out what became of it, and
// completing.h judges and records it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "control/capabilities/filling.h"
#include "harness/admission.h"
#include "harness/calls/courier.h"
#include "harness/screen/page_looks.h"

namespace provost {

class OngoingCall {
 public:
  OngoingCall(Gate& own_gate, Admitted admitted, std::shared_ptr<Caught> own_caught);

  // Runs one step and notes it in the trace. False if it failed; the operation then has the reason.
  bool step(const char* name, Stage stage, const std::function<void()>& work);
  void note_step(const char* name, Stage stage) { operation.trace.push_back({name, stage, now()}); }

  void hold_ticket(CheckedTicket ticket) { ticket_ = std::move(ticket); }
  const CheckedTicket& ticket() const { return ticket_.value(); }
  Courier courier() { return {services, ticket(), operation, resolution, log}; }
  // A cancel ends the first, and only the daemon's stop the second.
  Commission commission_for_sending() const;
  Commission commission_for_reading() const;

  // Null for a caught request whose arguments are not known, since no query can be about that.
  const Capability* definition() const;
  // With all that is known by now.
  Variables variables() const;

  bool is_stopping() const { return gate.in_flight().is_closed(); }
  bool is_cancelled();
  // Returns early for a new cancel, and for the daemon's stop.
  void pause(Duration time);

  // Makes the reply the operation's result. It stays in memory until save_reply().
  void keep_reply(ChannelReply reply);
  void save_reply();
  void note_route(const std::string& route, std::optional<Duration> latency);

  // Writes the operation as it is, in this state. `event` names a change that is no step of the
  // chain. Throws, and writes nothing, if the state is `running` and it has been cancelled.
  void record(OperationState state, const std::string& event = "");
  // What is known so far outlasts a crash, with no change of state.
  void record_progress();

  Gate& gate;
  Services& services;
  Proposal proposal;
  Resolution resolution;
  Operation operation;
  std::shared_ptr<LiveOperation> live;
  std::shared_ptr<Caught> caught;
  NetworkLog log;
  PageLooks looks;  // of the last attempt

 private:
  OperationState state_in_ledger();
  void mark_compensated(Transaction& transaction);

  OperationState stored_state_;
  std::optional<CheckedTicket> ticket_;
  std::optional<ChannelReply> reply_;
  std::vector<std::pair<std::string, std::optional<Duration>>> route_attempts_;
};

// Adds what the record holds of a call that has been made.
void add_findings(const Operation& operation, Variables& variables);

}  // namespace provost
