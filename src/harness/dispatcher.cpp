#include "harness/dispatcher.h"

#include <thread>

#include "base/log.h"
#include "base/log_format.h"
#include "harness/chain.h"
#include "harness/resolution.h"
#include "harness/stored_output.h"

namespace provost {
namespace {

// Clean-up keeps two processors busy for a moment, and the caller should not wait behind it.
constexpr Duration head_start_of_answer(2);

Proposal verification_of(const std::string& environment_id) {
  return {.action = VerifyAction(), .environment = {.reference = environment_id}};
}

}  // namespace

Dispatcher::Dispatcher(Services& all_services, std::function<ResourceBudget()> default_limits)
    : services(all_services), default_limits_(std::move(default_limits)) {}

// A fresh environment is cleaned up when its last holder lets go, which is after the callers have
// their answer.
Submission Dispatcher::start(const Identity& caller, Entry entry, const SubmitOptions& options) {
  if (!entry.admitted) {
    return {follow(caller, entry.operation_id), entry.is_new};
  }
  const std::shared_ptr<LiveOperation> live = entry.admitted->live;
  const bool is_fresh = entry.admitted->resolution.environment_id.empty();
  try {
    if (entry.admitted->proposal.call() != nullptr) {
      calls.launch(std::move(*entry.admitted), options.caught);
      return {live, true};
    }
    workers_.start([=, this, chain = chain_for(std::move(*entry.admitted), options)] {
      run_to_end(*chain, &Chain::run, caller.tenant, *live);
      if (is_fresh) {
        std::this_thread::sleep_for(head_start_of_answer);
      }
    });
  } catch (const std::exception&) {
    abandon(caller.tenant, *live, std::current_exception());
    throw;
  }
  return {live, true};
}

void Dispatcher::take_up(Operation operation) {
  const std::string tenant = operation.caller.tenant;
  Admitted admitted = gate.readmit(std::move(operation));
  const std::shared_ptr<LiveOperation> live = admitted.live;
  try {
    const std::shared_ptr<Chain> chain = chain_for(std::move(admitted), {.input = Input::streamed});
    chain->take_up();
    workers_.start([=, this] {
      run_to_end(*chain, &Chain::follow, tenant, *live);
      stop_if_unfollowed(tenant, live->operation_id());
    });
  } catch (const std::exception&) {
    abandon(tenant, *live, std::current_exception());
    throw;
  }
}

// The guest no longer had the output that was on another replica's disk. Nobody could cancel it.
void Dispatcher::stop_if_unfollowed(const std::string& tenant, const std::string& operation_id) {
  const std::optional<Operation> outcome =
      services.replicas.is_shared() ? services.ledger.find(tenant, operation_id) : std::nullopt;
  if (outcome && outcome->state == OperationState::unknown && !outcome->ended_at) {
    environments.withdraw(tenant, outcome->environment_id.value(),
                          "nobody could follow its command " + operation_id);
  }
}

std::shared_ptr<const Operation> Dispatcher::perform(const Identity& caller, Proposal proposal,
                                                     const Work& work) {
  return perform(caller, gate.admit(caller, std::move(proposal)), work);
}

std::shared_ptr<const Operation> Dispatcher::renew(const Identity& owner, Proposal proposal,
                                                   const Work& work) {
  return perform(owner, gate.admit(owner, std::move(proposal), {.is_continuation = true}), work);
}

std::shared_ptr<const Operation> Dispatcher::perform(const Identity& caller, Entry entry,
                                                     const Work& work) {
  if (!entry.admitted) {
    return follow(caller, entry.operation_id)->wait();
  }
  const std::shared_ptr<LiveOperation> live = entry.admitted->live;
  std::exception_ptr failure;
  const auto noting_failure = [&](const Authority& authority) {
    try {
      work(authority);
    } catch (const std::exception&) {
      failure = std::current_exception();
      throw;
    }
  };
  Chain chain(gate, {}, std::move(*entry.admitted), Input::none, nullptr);
  run_to_end(chain, [&](Chain& own) { return own.perform(noting_failure); }, caller.tenant, *live);
  if (failure) {
    std::rethrow_exception(failure);
  }
  return live->wait();
}

void Dispatcher::launch(const Identity& caller, Proposal proposal) {
  start(caller,
        gate.admit(caller, std::move(proposal), {.is_upkeep = true, .is_continuation = true}));
}

std::shared_ptr<const Operation> Dispatcher::save_changes(const Identity& owner,
                                                          const std::string& environment_id) {
  return save(owner, verification_of(environment_id));
}

std::shared_ptr<const Operation> Dispatcher::save_again(const EnvironmentRecord& record) {
  const std::optional<Operation> first = services.ledger.find(record.tenant, record.operation_id);
  if (!first) {
    throw Error("the operation that made " + record.environment_id + " is not in the ledger");
  }
  Proposal proposal = verification_of(record.environment_id);
  proposal.artifacts = first->proposal.artifacts;
  return save(first->caller, std::move(proposal));
}

std::shared_ptr<const Operation> Dispatcher::save(const Identity& owner, Proposal proposal) {
  Admitted admitted = gate.admit_clean_up(owner, std::move(proposal)).admitted.value();
  const std::shared_ptr<LiveOperation> live = admitted.live;
  std::shared_ptr<Chain> chain;
  try {
    chain = chain_for(std::move(admitted), {});
  } catch (const std::exception&) {
    abandon(owner.tenant, *live, std::current_exception());
    throw;
  }
  run_to_end(*chain, &Chain::run, owner.tenant, *live);
  return live->wait();
}

void Dispatcher::cancel_all(const std::string& tenant, const std::string& environment_id) {
  const std::vector<std::string> operation_ids = in_flight.naming(tenant, environment_id);
  for (const std::string& operation_id : operation_ids) {
    begin_cancel(tenant, operation_id);
  }
  in_flight.wait_until_outside(tenant, operation_ids);
}

void Dispatcher::shut_down() {
  services.assignments.close();
  distant.close();
  profiles.leases().stop_watching();
  desk.stop();
  calls.stop();
  in_flight.close();
  environments.shut_down();
  in_flight.wait_until_empty();
  workers_.wait_until_idle();
}

HolderAccess Dispatcher::holder_access() {
  const auto is_running = [this](const std::string& tenant, const ProfileLease& lease) {
    if (!lease.operation_id.empty()) {
      const auto state = services.ledger.find_state(tenant, lease.operation_id);
      return in_flight.find(tenant, lease.operation_id) ||
             (state && is_in_flight(*state) &&
              services.replicas.holder_of_operation(tenant, lease.operation_id));
    }
    const std::shared_ptr<const EnvironmentRecord> record = environments.peek(lease.environment_id);
    return record
               ? record->state <= EnvironmentState::paused
               : services.replicas.holder_of_environment(tenant, lease.environment_id).has_value();
  };
  const auto stop = [this](const std::string& tenant, const ProfileLease& lease,
                           const std::string& reason) {
    if (lease.operation_id.empty()) {
      environments.withdraw(tenant, lease.environment_id, reason);
    } else {
      begin_cancel(tenant, lease.operation_id);
    }
  };
  return {is_running, stop};
}

std::unique_ptr<Venue> Dispatcher::venue_for(const Admitted& admitted,
                                             const SubmitOptions& options) {
  const std::string& named = admitted.resolution.environment_id;
  if (named.empty()) {
    return fresh_venue(services, options.slot ? options.slot : new_environment_slot(),
                       options.starting_patch);
  }
  if (std::holds_alternative<VerifyAction>(admitted.proposal.action)) {
    if (auto record = find_quarantined(admitted.operation.caller, named, services)) {
      return quarantine_venue(services, std::move(*record), quarantine_);
    }
  }
  return living_venue(services, environments, in_flight);
}

std::shared_ptr<Chain> Dispatcher::chain_for(Admitted admitted, const SubmitOptions& options) {
  std::unique_ptr<Venue> venue = venue_for(admitted, options);
  return std::make_shared<Chain>(gate, default_limits_(), std::move(admitted), options.input,
                                 std::move(venue));
}

void Dispatcher::run_to_end(Chain& chain, const Steps& steps, const std::string& tenant,
                            LiveOperation& live) {
  const LoggedOperation logged(tenant, live.operation_id());
  try {
    std::shared_ptr<const Operation> outcome = steps(chain);
    in_flight.remove(tenant, live.operation_id());
    live.finish(std::move(outcome));
  } catch (const Detached&) {
    abandon(tenant, live, std::current_exception());
  } catch (const std::exception& error) {
    const std::string message = "the outcome of " + live.operation_id() +
                                " is unknown, because it could not be recorded: " + error.what();
    log_line(message);
    chain.keep_files(message);
    abandon(tenant, live, std::make_exception_ptr(Error(message)));
  }
}

void Dispatcher::abandon(const std::string& tenant, LiveOperation& live,
                         std::exception_ptr failure) {
  in_flight.remove(tenant, live.operation_id());
  live.fail(std::move(failure));
}

std::shared_ptr<LiveOperation> Dispatcher::follow(const Identity& caller,
                                                  const std::string& operation_id) {
  Operation operation = records.operation(caller, operation_id);
  if (operation.duplicate_of) {
    return follow(caller, *operation.duplicate_of);
  }
  if (operation.state == OperationState::awaiting_approval &&
      services.replicas.holder_of_operation(caller.tenant, operation_id)) {
    return distant.watch(operation);
  }
  if (operation.state == OperationState::awaiting_approval) {
    // It may have left the lobby just before this caller came in.
    std::shared_ptr<LiveOperation> parked = gate.asking().lobby.join(operation);
    operation = records.operation(caller, operation_id);
    if (operation.state == OperationState::awaiting_approval) {
      return parked;
    }
    gate.asking().lobby.leave(operation);
  }
  if (is_in_flight(operation.state) || operation.proposal.call() != nullptr) {
    if (auto live = in_flight.find(caller.tenant, operation_id)) {
      return live;
    }
    operation = records.operation(caller, operation_id);
  }
  if (is_in_flight(operation.state) && in_flight.is_closed()) {
    throw Detached();
  }
  if (is_in_flight(operation.state) && services.replicas.is_shared()) {
    return distant.watch(operation);
  }
  if (is_in_flight(operation.state)) {
    operation.state = OperationState::unknown;
    operation.reason = "its outcome could not be recorded; the daemon's log says why";
  }
  return replay(std::move(operation));
}

// False if it is this replica's.
bool Dispatcher::cancel_elsewhere(const std::string& tenant, const std::string& operation_id) {
  while (const auto holder = services.replicas.holder_of_operation(tenant, operation_id)) {
    if (!holder->is_present() ||
        !is_unsettled(services.ledger.find_state(tenant, operation_id).value()) ||
        services.assignments.ask(holder->replica_id,
                                 {Duty::cancel_operation, tenant, operation_id})) {
      return true;
    }
    // This one may be taking it over, and an assignment waits until it has.
    if (!services.replicas.holder_of_operation(tenant, operation_id)) {
      services.assignments.ask(services.replicas.own_id(),
                               {Duty::cancel_operation, tenant, operation_id});
      return true;
    }
  }
  return false;
}

void Dispatcher::begin_cancel(const std::string& tenant, const std::string& operation_id) {
  if (cancel_elsewhere(tenant, operation_id)) {
    return;
  }
  if (desk.withdraw(tenant, operation_id, "it was cancelled while it waited for approval")) {
    return;
  }
  std::shared_ptr<LiveOperation> live = in_flight.find(tenant, operation_id);
  if (!live && services.replicas.is_shared()) {
    // A take-over either finds the note, or has it in flight by now.
    note_cancel(tenant, operation_id);
    live = in_flight.find(tenant, operation_id);
  }
  if (!live) {
    calls.cancel(tenant, operation_id);
    return;
  }
  live->interrupts().cancel();
  note_cancel(tenant, operation_id);
}

void Dispatcher::note_cancel(const std::string& tenant, const std::string& operation_id) {
  Transaction transaction = services.database.begin(Durability::deferred);
  std::optional<Operation> operation = services.ledger.find(tenant, operation_id);
  if (operation && operation->state == OperationState::running) {
    operation->state = OperationState::cancelling;
    services.ledger.advance(transaction, OperationState::running, *operation);
    transaction.commit();
  }
}

std::shared_ptr<LiveOperation> Dispatcher::replay(Operation operation) const {
  auto live = std::make_shared<LiveOperation>(operation.operation_id, operation.run_id);
  announce_stored_output(*live, operation, services.blobs);
  live->finish(std::make_shared<const Operation>(std::move(operation)));
  return live;
}

}  // namespace provost
