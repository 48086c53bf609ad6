// The second half of the chain: from an operation's entry in the ledger to its recorded outcome.
// admission.h is the first half.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "harness/admission.h"
#include "harness/command_streams.h"
#include "harness/living/chain_access.h"
#include "harness/screen/page_looks.h"
#include "harness/venue.h"

namespace provost {

class Chain {
 public:
  // A LifecycleAction has no venue.
  Chain(Gate& gate, const ResourceBudget& default_limits, Admitted admitted, Input input,
        std::unique_ptr<Venue> venue);

  // These three return the outcome once it is durable. They throw if it could not be recorded, and
  // Detached if the command is left to the next daemon.
  std::shared_ptr<const Operation> run();
  // For a LifecycleAction, which `work` carries out.
  std::shared_ptr<const Operation> perform(const ChainAccess::Work& work);
  // For a command that an earlier daemon dispatched, after take_up().
  std::shared_ptr<const Operation> follow();

  // Finds that command's environment and its output so far. Throws if it cannot be followed.
  void take_up();

  // After one of the three threw: keeps the files, for the next daemon to save.
  void keep_files(const std::string& cause);

 private:
  // Runs one step and notes it in the trace. False if it failed, which `failure_` then explains.
  bool step(const char* name, Stage stage, const std::function<void()>& work);
  std::shared_ptr<const Operation> see_through();

  void route();
  bool take_turn();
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
  void give_up_on_saving();
  std::shared_ptr<const Operation> finish();
  void leave();

  bool is_verification() const { return std::holds_alternative<VerifyAction>(proposal_.action); }
  OperationState state_in_ledger();
  void note(Presence presence);
  SharedPatterns secrets() const { return services_.secrets.patterns(operation_.caller.tenant); }
  std::string spool() const;
  void open_streams();
  void withhold_unmaskable(CommandLinks& links);

  Gate& gate_;
  Services& services_;
  Proposal proposal_;
  Resolution resolution_;
  Operation operation_;
  std::shared_ptr<LiveOperation> live_;
  Input input_;
  std::vector<DeclaredCheck> checks_;
  Command command_;

  OperationState stored_state_;
  Duration time_in_queue_{};
  bool is_taken_up_ = false;
  std::optional<CheckedTicket> ticket_;
  std::optional<OperationNetwork> network_;
  std::optional<CommandStreams> streams_;
  std::unique_ptr<Venue> venue_;
  WorkspaceFindings workspace_;
  PageLooks looks_;
  std::string failure_;
  bool failure_may_pass_ = false;
};

}  // namespace provost
