#include "harness/calls/calls.h"

#include "base/log.h"
#include "base/log_format.h"
#include "contract/living_environment.h"
#include "contract/validation.h"
#include "control/approvals/approval_store.h"
#include "control/capabilities/grading.h"
#include "control/ledger/kept_proposals.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/guarding.h"
#include "harness/calls/caught.h"
#include "harness/calls/completing.h"
#include "harness/calls/reconciling.h"
#include "harness/calls/remote_job.h"
#include "harness/calls/sending.h"
#include "harness/dispatcher.h"
#include "harness/outcome.h"
#include "harness/stored_output.h"

namespace provost {
namespace {

constexpr Duration pause_before_next_try = std::chrono::seconds(2);

[[noreturn]] void refuse_for_state(const Operation& operation, const std::string& cause) {
  throw Error(ErrorKind::conflict, "the operation " + operation.operation_id + " is " +
                                       std::string(name_of(operation.state)) + ", " + cause);
}

std::optional<Time> send_and_settle(OngoingCall& call) {
  send_call(call);
  return call.operation.state == OperationState::unknown ? reconcile_unknown(call) : std::nullopt;
}

// A query of another definition may be about something else, so nothing is concluded from it
// unasked.
std::optional<Time> settle_unasked(OngoingCall& call) {
  Operation& operation = call.operation;
  if (operation.result || has_same_definition(call)) {
    return reconcile_unknown(call);
  }
  operation.reason = operation.reason.value_or("") + "; its capability has changed since";
  call.record(OperationState::needs_human);
  return std::nullopt;
}

std::optional<Time> end_hand_off(OngoingCall& call) {
  call.operation.call.applied = false;
  call.operation.reason = "it was cancelled before a person had said that it was done";
  call.record(OperationState::cancelled);
  return std::nullopt;
}

std::optional<Time> stop_overdue_job(OngoingCall& call) {
  call.operation.call.cancel_requested = true;
  if (has_started_job(call)) {
    complete_call(call);
  }
  return std::nullopt;
}

bool is_in_doubt(const Operation& operation) {
  return operation.state == OperationState::unknown ||
         operation.state == OperationState::needs_human ||
         (operation.state == OperationState::completed && operation.proposal.call() != nullptr &&
          !operation.call.applied);
}

void resolve_command(Services& services, Operation operation, const Identity& person,
                     const ResolutionRequest& word) {
  const OperationState from = std::exchange(
      operation.state, word.applied ? OperationState::completed : OperationState::not_executed);
  operation.call.reconciliations.push_back(
      {word.applied ? Presumption::applied : Presumption::absent, person.subject(), word.note,
       now()});
  operation.reason =
      word.applied ? std::nullopt : std::optional(person.user + " found that it did not happen");
  Transaction transaction = services.database.begin();
  add_receipt(services, transaction, operation,
              services.ledger.revise(transaction, from, operation, "operation.resolved"));
  transaction.commit();
}

}  // namespace

void mark_interrupted(Operation& operation) {
  operation.call.cancel_requested |= operation.state == OperationState::cancelling;
  operation.state = OperationState::unknown;
  operation.reason = "the daemon stopped after it was dispatched";
  operation.ended_at = operation.ended_at.value_or(now());
  for (Attempt& attempt : operation.call.attempts) {
    attempt.ended_at = attempt.ended_at.value_or(now());
  }
}

Calls::Calls(Dispatcher& dispatcher) : dispatcher_(dispatcher), services_(dispatcher.services) {
  services_.gateway.facilities().catcher = [this](const Catch& caught) {
    return carry_out_caught(dispatcher_, caught);
  };
}

void Calls::take_up_unknown() {
  for (const auto& [tenant, operation_id] : services_.ledger.unknown()) {
    come_back(tenant, operation_id);
  }
}

void Calls::start() {
  take_up_unknown();
  alarms_.start([this](const std::string& key) {
    come_back(key.substr(0, key.find(' ')), key.substr(key.find(' ') + 1));
  });
}

std::vector<CapabilityOutline> Calls::outlines(const Identity& caller) const {
  services_.refresh_policy();
  const std::shared_ptr<const PolicyEdition> edition = services_.policy.edition();
  std::vector<CapabilityOutline> outlines;
  for (const auto& [name, capability] : edition->rules.capabilities.of(caller.tenant)) {
    CapabilityOutline outline{name,
                              capability->description,
                              grade(*capability, caller.role),
                              capability->read_only,
                              capability->input,
                              capability->target};
    for (const CapabilityRoute& route : capability->routes) {
      outline.channels.emplace_back(name_of(route.channel));
    }
    if (capability->compensation) {
      outline.compensation = capability->compensation->capability;
    }
    outline.unrecoverable = capability->unrecoverable;
    outlines.push_back(std::move(outline));
  }
  return outlines;
}

void Calls::launch(Admitted admitted, std::shared_ptr<Caught> caught) {
  run(std::make_shared<OngoingCall>(dispatcher_.gate, std::move(admitted), std::move(caught)),
      send_and_settle);
}

void Calls::run(const std::shared_ptr<OngoingCall>& call, const Work& work) {
  dispatcher_.start_worker([this, call, work] {
    const std::string tenant = call->operation.caller.tenant;
    const std::string id = call->operation.operation_id;
    const LoggedOperation logged(tenant, id);
    std::optional<Time> next;
    std::exception_ptr failure;
    try {
      next = work(*call);
    } catch (const Detached&) {
      failure = std::current_exception();
    } catch (const std::exception& error) {
      const std::string message =
          "the outcome of " + id + " could not be recorded: " + error.what();
      log_line(message);
      failure = std::make_exception_ptr(Error(message));
      next = now() + pause_before_next_try;
    }
    dispatcher_.in_flight.remove(tenant, id);
    if (next) {
      alarms_.set(tenant + " " + id, *next);
    }
    if (failure) {
      call->live->fail(failure);
      return;
    }
    announce_stored_output(*call->live, call->operation, services_.blobs);
    call->live->finish(std::make_shared<const Operation>(std::move(call->operation)));
  });
}

// Only one replica works on it at a time. One that is settled stays with a replica that has gone.
void Calls::make_own(const std::string& tenant, const std::string& operation_id) {
  const auto is_orphan = [&] {
    const auto holder = services_.replicas.holder_of_operation(tenant, operation_id);
    if (holder && holder->is_present()) {
      require_here(holder, "the operation " + operation_id);
    }
    return holder.has_value();
  };
  if (!is_orphan()) {
    return;
  }
  Transaction transaction = services_.database.begin();
  if (is_orphan()) {
    services_.ledger.claim(transaction, tenant, operation_id);
    transaction.commit();
  }
}

std::shared_ptr<LiveOperation> Calls::take_up(const std::string& tenant,
                                              const std::string& operation_id, const Plan& plan) {
  const std::scoped_lock lock(taking_up_);
  if (std::shared_ptr<LiveOperation> live = dispatcher_.in_flight.find(tenant, operation_id)) {
    return live;
  }
  make_own(tenant, operation_id);
  Admitted admitted{.operation = services_.ledger.find(tenant, operation_id).value()};
  Operation& operation = admitted.operation;
  const Work work = plan(operation);
  if (!work) {
    return nullptr;
  }
  services_.refresh_policy();
  admitted.proposal = recall_proposal(services_.database, services_.secrets, operation)
                          .value_or(operation.proposal);
  try {
    admitted.resolution = dispatcher_.gate.resolve_again(operation.caller, admitted.proposal, {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without a definition nothing is asked
                            // or sent
  }
  if (operation.approval_id) {
    Snapshot snapshot = services_.database.read();
    if (std::optional<Approval> approval =
            find_approval(snapshot, tenant, *operation.approval_id)) {
      admitted.resolution.approval = std::make_shared<const Approval>(std::move(*approval));
    }
  }
  TicketCheck ticket = services_.ticket_checker.check_dispatched(operation.ticket.value_or(""),
                                                                 operation.caller, operation_id);
  if (const auto* refusal = std::get_if<TicketRefusal>(&ticket)) {
    throw Error(ErrorKind::forbidden, refusal->message());
  }
  std::shared_ptr<LiveOperation> live = admitted.live =
      std::make_shared<LiveOperation>(operation_id, operation.run_id);
  const auto call = std::make_shared<OngoingCall>(dispatcher_.gate, std::move(admitted), nullptr);
  call->hold_ticket(std::get<CheckedTicket>(std::move(ticket)));
  dispatcher_.in_flight.add(tenant, live);
  try {
    run(call, work);
  } catch (const std::exception&) {
    dispatcher_.in_flight.remove(tenant, operation_id);
    throw;
  }
  return live;
}

void Calls::come_back(const std::string& tenant, const std::string& operation_id) {
  const auto plan = [&](Operation& operation) -> Work {
    if (operation.proposal.call() == nullptr) {
      return nullptr;
    }
    // This daemon could not record what became of it.
    if (is_in_flight(operation.state)) {
      const OperationState from = operation.state;
      mark_interrupted(operation);
      operation.reason = "its outcome could not be recorded";
      operation.state =
          from == OperationState::authorized ? OperationState::not_executed : operation.state;
      Transaction transaction = services_.database.begin();
      record_outcome(services_, transaction, from, operation);
      transaction.commit();
    }
    return operation.state == OperationState::unknown ? settle_unasked : nullptr;
  };
  try {
    if (!services_.replicas.holder_of_operation(tenant, operation_id)) {
      take_up(tenant, operation_id, plan);
    }
  } catch (const std::exception& error) {
    log_line("cannot reconcile " + operation_id + " yet: " + error.what());
    alarms_.set(tenant + " " + operation_id, now() + pause_before_next_try);
  }
}

void Calls::cancel(const std::string& tenant, const std::string& operation_id) {
  const std::shared_ptr<LiveOperation> live =
      take_up(tenant, operation_id, [](Operation& operation) -> Work {
        if (operation.proposal.call() != nullptr && operation.state == OperationState::unknown) {
          return [](OngoingCall& call) {
            call.operation.call.cancel_requested = true;
            call.record(OperationState::unknown, "operation.cancel_requested");
            return settle_unasked(call);
          };
        }
        if (operation.state != OperationState::needs_human) {
          return nullptr;
        }
        return !operation.started_at            ? end_hand_off
               : operation.call.applied == true ? stop_overdue_job
                                                : nullptr;
      });
  if (live) {
    live->interrupts().cancel();
  }
}

std::shared_ptr<LiveOperation> Calls::reconcile(const Identity& caller,
                                                const std::string& operation_id) {
  const Operation seen = dispatcher_.records.operation(caller, operation_id);
  return take_up(
      caller.tenant, seen.duplicate_of.value_or(operation_id), [&](Operation& operation) -> Work {
        if (operation.proposal.call() == nullptr) {
          refuse_for_state(operation, operation.expired_at
                                          ? "and retention has removed its record"
                                          : "and is no call, so there is no target to ask; "
                                            "`provost op resolve` records what you find");
        }
        if (operation.state == OperationState::unknown) {
          return caller.role == Role::agent ? settle_unasked : reconcile_unknown;
        }
        if (operation.call.attempts.empty() && operation.call.reconciliations.empty() &&
            operation.state != OperationState::needs_human) {
          refuse_for_state(operation, "and was never sent");
        }
        return [caller](OngoingCall& call) {
          ask_target_again(call, caller);
          return std::nullopt;
        };
      });
}

std::shared_ptr<LiveOperation> Calls::resolve(const Identity& caller,
                                              const std::string& operation_id,
                                              const ResolutionRequest& word) {
  const Operation seen = dispatcher_.records.operation(caller, operation_id);
  if (caller.role == Role::agent) {
    throw Error(ErrorKind::forbidden, "an agent cannot resolve an operation; a person must look");
  }
  validate_text(word.note, 2 * kibibyte, "the note");
  const SharedPatterns secrets = services_.secrets.patterns(caller.tenant);
  ResolutionRequest masked{word.applied, redact(secrets, word.note)};
  if (word.resource_id) {
    validate_text(*word.resource_id, kibibyte, "the resource id");
    masked.resource_id = redact(secrets, *word.resource_id);
  }
  const std::string id = seen.duplicate_of.value_or(operation_id);
  bool is_taken = false;
  std::shared_ptr<LiveOperation> live =
      take_up(caller.tenant, id, [&](Operation& operation) -> Work {
        if (!is_in_doubt(operation)) {
          refuse_for_state(operation, "so its outcome is not in doubt");
        }
        is_taken = true;
        if (operation.proposal.call() == nullptr) {
          resolve_command(services_, operation, caller, masked);
          return nullptr;
        }
        return [caller, masked](OngoingCall& call) {
          take_word(call, caller, masked);
          return std::nullopt;
        };
      });
  if (!is_taken) {
    refuse_for_state(seen, "and is still being worked on; `provost op wait` waits for that");
  }
  return live ? live : dispatcher_.follow(caller, id);
}

}  // namespace provost
