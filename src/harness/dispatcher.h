// Gives each admitted operation its venue and a thread, and finds, cancels and lets go of those
// that are in flight. Safe to use from many threads.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/worker_pool.h"
#include "harness/admission.h"
#include "harness/approvals/desk.h"
#include "harness/calls/calls.h"
#include "harness/living/chain_access.h"
#include "harness/living/environments.h"
#include "harness/profiles/profiles.h"
#include "harness/queueing.h"
#include "harness/records.h"
#include "harness/replicas/distant_operations.h"

namespace provost {

class Chain;
class Venue;

class Dispatcher final : public ChainAccess {
 public:
  Dispatcher(Services& all_services, std::function<ResourceBudget()> default_limits);

  Submission start(const Identity& caller, Entry entry, const SubmitOptions& options = {});

  // Follows a command that an earlier daemon left running in a living environment. Throws if that
  // cannot be done.
  void take_up(Operation operation);

  std::shared_ptr<LiveOperation> follow(const Identity& caller, const std::string& operation_id);

  // shut_down() waits for the job.
  void start_worker(std::function<void()> job) { workers_.start(std::move(job)); }

  // The ledger says `cancelling` until the chain has seen the processes gone.
  void begin_cancel(const std::string& tenant, const std::string& operation_id);

  void shut_down();

  std::shared_ptr<const Operation> perform(const Identity& caller, Proposal proposal,
                                           const Work& work) override;
  std::shared_ptr<const Operation> renew(const Identity& owner, Proposal proposal,
                                         const Work& work) override;
  void launch(const Identity& caller, Proposal proposal) override;
  std::shared_ptr<const Operation> save_changes(const Identity& owner,
                                                const std::string& environment_id) override;
  std::shared_ptr<const Operation> save_again(const EnvironmentRecord& record) override;
  void cancel_all(const std::string& tenant, const std::string& environment_id) override;

  Services& services;
  Records records{services};
  Queueing queueing{services, [this] { return default_limits_(); }};
  InFlight in_flight;
  DistantOperations distant{services};
  Profiles profiles{services, holder_access()};
  Environments environments{services, *this};
  Gate gate{services, in_flight, environments, queueing};
  ApprovalDesk desk{*this};
  Calls calls{*this};

 private:
  using Steps = std::function<std::shared_ptr<const Operation>(Chain&)>;

  std::shared_ptr<const Operation> perform(const Identity& caller, Entry entry, const Work& work);
  HolderAccess holder_access();
  void stop_if_unfollowed(const std::string& tenant, const std::string& operation_id);
  void note_cancel(const std::string& tenant, const std::string& operation_id);
  bool cancel_elsewhere(const std::string& tenant, const std::string& operation_id);
  std::unique_ptr<Venue> venue_for(const Admitted& admitted, const SubmitOptions& options);
  std::shared_ptr<Chain> chain_for(Admitted admitted, const SubmitOptions& options);
  void run_to_end(Chain& chain, const Steps& steps, const std::string& tenant, LiveOperation& live);
  void abandon(const std::string& tenant, LiveOperation& live, std::exception_ptr failure);
  std::shared_ptr<const Operation> save(const Identity& owner, Proposal proposal);
  std::shared_ptr<LiveOperation> replay(Operation operation) const;

  std::function<ResourceBudget()> default_limits_;
  std::mutex quarantine_;  // a quarantined environment has one sandbox at a time
  WorkerPool workers_;
};

}  // namespace provost
