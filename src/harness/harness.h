// The one way in. Every entry point hands its proposals to the Harness, which takes each through
// the chain: decision, ticket, ledger, environment, ticket check, execution, artifacts, verdict.
// All methods block, and are safe to call from many threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contract/diagnosis.h"
#include "contract/network_report.h"
#include "contract/replica.h"
#include "contract/task.h"
#include "harness/live_operation.h"
#include "harness/submit_options.h"

namespace provost {

class ApprovalDesk;
class Calls;
class Dispatcher;
class DutyRunner;
class Environments;
class Profiles;
class Quotas;
class Succession;
class Templates;
struct OperatorSettings;
struct Services;

struct Submission {
  std::shared_ptr<LiveOperation> operation;
  // False when this operation_id was already known: the caller then only follows the first
  // attempt, and must not feed, signal or cancel it by hanging up.
  bool is_new = false;
};

struct Authorization {
  std::string operation_id;
  Decision decision;
  std::optional<std::string> ticket;  // only if the decision allows
};

class Harness {
 public:
  // Recovers from a crash before it returns. `default_limits` are the operator's.
  Harness(Services& services, std::function<ResourceBudget()> default_limits);
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;
  ~Harness();

  // Returns once the operation is in the ledger; the rest goes on in the background. A denial is
  // an operation that has already finished, and one that needs an approval is parked. Throws
  // `conflict` if the id belongs to another proposal or subject, and `invalid` for a proposal that
  // cannot be understood.
  Submission submit(const Identity& caller, Proposal proposal, Input input = Input::none);
  Submission submit(const Identity& caller, Proposal proposal, const SubmitOptions& options);

  // The two halves of submit(). execute() throws `forbidden`, naming the reason, for a ticket that
  // does not fit.
  Authorization authorize(const Identity& caller, Proposal proposal);
  Submission execute(const Identity& caller, const std::string& ticket, Proposal proposal);

  // What policy would say. Records nothing.
  Decision preview(const Identity& caller, const Proposal& proposal);

  // See Gate::capture_if_asked().
  void capture_if_asked(const Identity& caller, const std::vector<Proposal>& proposals,
                        EnvironmentSpec& spec);

  // What the gateway would do with a connection of the proposal's action. Sends nothing.
  DestinationAnswer preview(const Identity& caller, const DestinationQuestion& question);
  // `id` is a Run's or an operation's.
  NetworkSuggestion suggest_rules(const Identity& caller, const std::string& id);
  // For the owner, since it spans all tenants.
  std::vector<PolicyChange> policy_history(const Identity& caller);

  // The ticket is refused from now on, and work that runs under it is cancelled. A nonce is looked
  // for in the caller's tenant; a whole ticket names its own, which only the owner may cross into.
  struct Revoked {
    std::string nonce;
    std::optional<std::string> operation_id;  // of the operation that it has admitted
  };
  Revoked revoke_nonce(const Identity& caller, const std::string& nonce);
  Revoked revoke_ticket(const Identity& caller, const std::string& ticket);

  // Throw Elsewhere if another replica is working on the operation, or has the task's environment.
  // Without the first, follow() gives the output of such an operation only at its end.
  void require_here(const Identity& caller, const std::string& operation_id);
  void require_here(const Identity& caller, const Task& task);

  // A running or a finished operation. Throws `not_found`.
  std::shared_ptr<LiveOperation> follow(const Identity& caller, const std::string& operation_id);

  // As follow(), for a caller who may cancel it, and so may also type, signal and resize.
  std::shared_ptr<LiveOperation> attach(const Identity& caller, const std::string& operation_id);

  // The operations in flight that name a living environment, whoever's they are. Find one here, and
  // then attach() to it.
  std::vector<std::shared_ptr<const LiveOperation>> in_flight_in(
      const std::string& tenant, const std::string& environment_id) const;

  // Returns the outcome once the operation's processes are seen to be gone.
  std::shared_ptr<const Operation> cancel(const Identity& caller, const std::string& operation_id);

  // Runs the steps until one does not succeed. `on_step` is called as each one starts, and may
  // follow it to its end. A run_id that is already known runs nothing and reports the first Run.
  using StepListener = std::function<void(const TaskStep&, const Submission&)>;
  RunReport run_task(const Identity& caller, Task task, const StepListener& on_step = {});
  RunReport report_run(const Identity& caller, const std::string& run_id);

  Explanation explain(const Identity& caller, const std::string& operation_id);
  std::vector<Finding> diagnose(const Identity& caller);

  // See calls/compensation.h.
  Submission compensate(const Identity& caller, const std::string& operation_id);

  ApprovalDesk& approvals();
  Calls& calls();
  Environments& environments();
  Profiles& profiles();
  Templates& templates();
  Quotas& quotas();

  // As config.yaml has them now.
  std::shared_ptr<const OperatorSettings> settings();

  std::size_t operations_in_flight() const;

  // Empty for a lone daemon.
  const std::string& replica_id() const;
  std::vector<Replica> replicas() const;
  // For the owner. See Succession::forget().
  Replica forget_replica(const Identity& caller, const std::string& replica_id);
  // How often this replica has taken over work that nobody had in hand.
  std::uint64_t take_overs() const;

  // Refuses new work, cancels what runs, and returns when all of it is recorded and cleaned up.
  // Commands in living environments go on, for the next daemon to follow.
  void shut_down();

 private:
  std::unique_ptr<Dispatcher> dispatcher_;
  std::unique_ptr<Templates> templates_;
  // Both are null for a lone daemon.
  std::unique_ptr<Succession> succession_;
  std::unique_ptr<DutyRunner> duties_;
};

}  // namespace provost
