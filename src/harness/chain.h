// The second half of the chain: from an operation's entry in the ledger to its recorded outcome.
// admission.h is the first half.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/hash.h"
#include "execution/channels/shell/command_log.h"
#include "harness/admission.h"
#include "harness/held_environment.h"
#include "harness/operation_network.h"
#include "verifier/verify.h"

namespace provost {

struct EnvironmentSlot : std::optional<HeldEnvironment> {};

class Chain {
 public:
  Chain(Services& services, const ResourceBudget& default_limits, Admitted admitted, Input input,
        EnvironmentSlot& environment);

  // Returns the outcome once it is durable. Throws only if it could not be recorded.
  std::shared_ptr<const Operation> run();

 private:
  // Runs one step and notes it in the trace. False if it failed, which `failure_` then explains.
  bool step(const char* name, Stage stage, const std::function<void()>& work);

  void route();
  void provision();
  void check_ticket();
  void issue_credentials();
  void record_intent();
  void execute(const CheckedTicket& ticket);
  void save();
  void record_result();
  void judge();

  void give_up_before_start();
  void give_up_on_result();
  std::shared_ptr<const Operation> finish();

  OperationState state_in_ledger();
  HeldEnvironment& environment() { return environment_.value(); }
  SharedPatterns secrets() const { return services_.secrets.patterns(operation_.caller.tenant); }
  void announce_output();
  InputSource input_source(Sha256& hash, bool& has_bytes);

  Services& services_;
  Proposal proposal_;
  Resolution resolution_;
  Operation operation_;
  std::shared_ptr<LiveOperation> live_;
  Input input_;
  EnvironmentSlot& environment_;
  std::vector<DeclaredCheck> checks_;
  Command command_;

  OperationState stored_state_ = OperationState::authorized;
  std::optional<CheckedTicket> ticket_;
  std::optional<OperationNetwork> network_;
  std::unique_ptr<GatewaySession> session_;  // the action's, until it is dispatched
  std::optional<CommandLog> log_;
  WorkspaceFindings workspace_;
  std::string failure_;
  bool failure_may_pass_ = false;
};

}  // namespace provost
