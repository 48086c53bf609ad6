#include "harness/chain.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/living_environment.h"
#include "harness/check_world.h"
#include "harness/command_plan.h"
#include "harness/outcome.h"
#include "harness/package_lists.h"
#include "harness/queueing.h"
#include "harness/redaction.h"
#include "harness/reruns/hold_back.h"
#include "harness/routing.h"
#include "harness/saving.h"
#include "harness/screen/held_step.h"
#include "harness/screen/screen_step.h"

namespace provost {
namespace {

std::vector<DeclaredCheck> all_checks(const Proposal& proposal, const Operation& operation) {
  std::vector<DeclaredCheck> checks;
  for (const Check& check : proposal.checks) {
    checks.push_back({check, "caller"});
  }
  for (DeclaredCheck required : operation.decision.required_checks) {
    if (CommandCheck* command = site_of(required.check);
        command != nullptr && operation.replay_of) {
      command->grants = reading_only(command->grants);
    }
    checks.push_back(std::move(required));
  }
  return checks;
}

template <class Item>
void append(std::vector<Item>& list, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(list));
}

}  // namespace

Chain::Chain(Gate& gate, const ResourceBudget& default_limits, Admitted admitted, Input input,
             std::unique_ptr<Venue> venue)
    : gate_(gate),
      services_(gate.services()),
      proposal_(std::move(admitted.proposal)),
      resolution_(std::move(admitted.resolution)),
      operation_(std::move(admitted.operation)),
      live_(std::move(admitted.live)),
      input_(input),
      checks_(all_checks(proposal_, operation_)),
      command_(command_for(proposal_, resolution_.environment, default_limits)),
      stored_state_(operation_.state),
      venue_(std::move(venue)) {}

std::shared_ptr<const Operation> Chain::run() {
  const bool may_run = step("route", Stage::channel, [&] { route(); }) && take_turn() &&
                       step("provision", Stage::readiness, [&] { provision(); }) &&
                       step("check_ticket", Stage::identity, [&] { check_ticket(); }) &&
                       step("credentials", Stage::identity, [&] { issue_credentials(); }) &&
                       step("dispatch", Stage::action, [&] { record_intent(); });
  if (!may_run) {
    give_up_before_start();
    return finish();
  }
  return see_through();
}

std::shared_ptr<const Operation> Chain::see_through() {
  if (!step("execute", Stage::action, [&] { execute(ticket_.value()); })) {
    if (operation_.state == OperationState::not_executed) {
      give_up_before_start();
      return finish();
    }
    give_up_on_result();
  }
  if (!step("save", Stage::artifacts, [&] { save(); })) {
    give_up_on_saving();
  }
  const bool can_judge =
      operation_.result || (is_verification() && operation_.state == OperationState::completed);
  const bool is_judged = can_judge && step("verify", Stage::verification, [&] { judge(); });
  if (!is_judged && !checks_.empty()) {
    operation_.verdict = Verdict::inconclusive;
  }
  return finish();
}

std::shared_ptr<const Operation> Chain::perform(const ChainAccess::Work& work) {
  const bool is_done = step("route", Stage::channel, [&] { route(); }) && take_turn() &&
                       step("check_ticket", Stage::identity, [&] { check_ticket(); }) &&
                       step("dispatch", Stage::action, [&] { record_intent(); }) &&
                       step("execute", Stage::action,
                            [&] { work({ticket_.value(), proposal_, resolution_, operation_}); });
  if (is_done) {
    operation_.state = OperationState::completed;
    operation_.ended_at = now();
  } else {
    give_up_before_start();
  }
  return finish();
}

void Chain::take_up() {
  is_taken_up_ = true;
  const Identity& caller = operation_.caller;
  TicketCheck check = services_.ticket_checker.check_dispatched(operation_.ticket.value_or(""),
                                                                caller, operation_.operation_id);
  if (const auto* refusal = std::get_if<TicketRefusal>(&check)) {
    throw Error(ErrorKind::forbidden, refusal->message());
  }
  ticket_ = std::get<CheckedTicket>(std::move(check));
  venue_->enter(operation_, resolution_);
  issue_credentials();
  open_streams();
  streams_->take_up();
  note(Presence::rooted);
  if (services_.ledger.find_state(caller.tenant, operation_.operation_id) ==
          OperationState::cancelling ||
      services_.revocations.is_revoked(caller.tenant, ticket_->claims().nonce)) {
    live_->interrupts().cancel();
  }
  operation_.trace.push_back({"follow", Stage::action, now()});
}

std::shared_ptr<const Operation> Chain::follow() {
  note(Presence::rooted);
  return see_through();
}

void Chain::keep_files(const std::string& cause) {
  if (venue_) {
    venue_->keep(cause);
  }
}

bool Chain::step(const char* name, Stage stage, const std::function<void()>& work) {
  std::optional<std::string> failure;
  try {
    services_.faults.reach(name);
    work();
  } catch (const std::exception& error) {
    if (dynamic_cast<const Detached*>(&error) != nullptr && !command_.id.empty()) {
      throw;
    }
    const auto* known = dynamic_cast<const Error*>(&error);
    failure = failure_ = error.what();
    failure_may_pass_ = known == nullptr || known->kind() == ErrorKind::internal ||
                        known->kind() == ErrorKind::unavailable || is_stale_ticket(error);
  }
  operation_.trace.push_back({name, stage, now(), failure});
  return !failure;
}

void Chain::route() {
  operation_.channel = choose_channel(proposal_, resolution_, checks_, services_);
}

// Only an operation that has to wait has the step in its trace.
bool Chain::take_turn() {
  const std::shared_ptr<QuotaPlace> place =
      gate_.in_flight().awaited_place(operation_.caller.tenant, operation_.operation_id);
  return !place || step("queue", Stage::request, [&] {
    time_in_queue_ =
        gate_.queueing().wait(*place, operation_, proposal_, resolution_, live_->interrupts());
  });
}

void Chain::provision() {
  gate_.require_files_as_approved(resolution_);
  venue_->enter(operation_, resolution_);
  const EnvironmentRecord& record = venue_->record();
  operation_.workspace = record.workspace;
  operation_.boundary = boundary_for(record.boundary, resolution_.environment.grants, command_);
}

// Time has passed since admission: the ticket may have expired or been revoked, and the
// proposal's names may stand for something else.
void Chain::check_ticket() {
  const Resolution fresh = gate_.resolve_again(operation_.caller, proposal_, resolution_);
  ticket_ = require_ticket(services_, operation_.ticket.value_or(""), operation_.caller,
                           operation_.operation_id, fresh, time_in_queue_);
}

void Chain::issue_credentials() {
  const auto decide_again = [this, caller = operation_.caller] {
    return services_.policy.decide(caller, proposal_, resolution_);
  };
  network_.emplace(services_, ticket_.value(), operation_.caller, resolution_, decide_again,
                   live_->interrupts(), spool());
  if (is_taken_up_) {
    network_->take_up();
  }
  venue_->issue_credentials(*network_, resolution_);
}

void Chain::record_intent() {
  note(Presence::rooted);
  Transaction transaction = services_.database.begin(Durability::synced);
  if (live_->interrupts().cancelled()) {
    throw Error("it was cancelled before it started");
  }
  operation_.state = OperationState::running;
  operation_.started_at = now();
  if (venue_) {
    venue_->add_to_intent(transaction);
  }
  services_.ledger.advance(transaction, stored_state_, operation_);
  transaction.commit();
  stored_state_ = OperationState::running;
}

// Takes the ticket so that no path without a checked one compiles.
void Chain::execute(const CheckedTicket&) {
  if (is_verification()) {
    operation_.ended_at = now();
    operation_.state = OperationState::completed;
    return;
  }
  if (!is_taken_up_) {
    open_streams();
  }
  CommandLinks links = streams_->links(given_input(proposal_),
                                       input_ == Input::streamed || command_.terminal.has_value());
  if (is_taken_up_) {
    withhold_unmaskable(links);
  }
  const std::string& tenant = operation_.caller.tenant;
  HeldRequests::Watch held(gate_.held_requests(), {tenant, venue_->record().environment_id});
  Ending ending;
  try {
    ending =
        proposal_.is_on_screen()
            ? take_screen_step({services_, *venue_, proposal_, resolution_, command_, operation_,
                                *live_, held, [this] { record_result(); }, checks_, looks_},
                               links)
            : venue_->run(command_, std::move(links));
  } catch (const NotStarted&) {
    operation_.state = OperationState::not_executed;
    throw;
  }
  note(Presence::inside);
  operation_.screen.held = list_held(services_, tenant, held);
  operation_.ended_at = now();
  operation_.result =
      streams_->finish(ending, proposal_.is_on_screen() ? screen_excerpt_budget : excerpt_budget);
  if (attaches_viewer(proposal_.action)) {
    // A password that was typed could be guessed from it.
    operation_.result->streamed_input_hash.reset();
  }
  operation_.state = state_after(ending);
}

void Chain::withhold_unmaskable(CommandLinks& links) {
  const std::set<std::string> forgotten = forgotten_secrets(services_, venue_->record());
  if (!forgotten.empty()) {
    links.output = [](Stream, std::string_view) {};
    links.kept_output = nullptr;
    operation_.warnings.push_back(
        "its output after the daemon's restart was dropped, because only the earlier daemon could "
        "mask " +
        join(std::vector(forgotten.begin(), forgotten.end()), ", "));
  }
}

void Chain::note(Presence presence) {
  if (venue_ && venue_->outlives_daemon()) {
    gate_.in_flight().note(operation_.caller.tenant, operation_.operation_id, presence);
  }
}

std::string Chain::spool() const {
  return spool_prefix(operation_.environment_id.value(), operation_.operation_id);
}

void Chain::open_streams() {
  streams_.emplace(services_.blobs, [this] { return secrets(); }, spool(), *live_);
  if (venue_->outlives_daemon()) {
    command_.id = operation_.operation_id;
    streams_->make_lasting([this] { return gate_.in_flight().is_closed(); });
    if (services_.replicas.is_shared() && !venue_->record().spec.is_local()) {
      streams_->make_movable();
    }
  }
}

void Chain::save() {
  // The output goes last: until it is stored, recovery can still find it in the spool.
  std::exception_ptr failure;
  try {
    if (!operation_.ended_at) {
      throw Error("its processes may still be running");
    }
    workspace_ = venue_->save_files(operation_, checks_);
    if (is_verification()) {
      save_stranded_output(operation_, services_);
    }
  } catch (const Detached&) {
    throw;
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (streams_) {
    streams_->save(operation_);
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
  if (operation_.result ? !operation_.artifacts.empty() || !checks_.empty()
                        : is_verification() && !checks_.empty()) {
    record_result();
  }
}

// Checks can take long. A crash during them must not lose what is known and stored by now.
void Chain::record_result() {
  Transaction transaction = services_.database.begin(Durability::deferred);
  Operation so_far = operation_;
  so_far.state = state_in_ledger();
  so_far.network_events = network_->events();
  redact_findings(so_far, secrets());
  services_.ledger.amend(transaction, so_far);
  transaction.commit();
}

// Call it within a transaction. Whoever cancelled the operation may have made it `cancelling`.
OperationState Chain::state_in_ledger() {
  if (live_->interrupts().cancelled()) {
    const auto stored = services_.ledger.find(operation_.caller.tenant, operation_.operation_id);
    stored_state_ = stored ? stored->state : stored_state_;
  }
  return stored_state_;
}

void Chain::judge() {
  live_->close_input();
  live_->interrupts().pass_only_ending_signals();
  EnvironmentSpec spec = resolution_.environment;
  spec.origin.device_paths = venue_->record().spec.origin.device_paths;
  CheckWorld world(services_, operation_, spec, command_, live_->interrupts(), network_.value(),
                   {services_, ticket_.value(), operation_, resolution_, *network_->log()}, *venue_,
                   looks_);
  Verification verification = verify(operation_, workspace_, checks_, world);
  operation_.verdict = verification.verdict;
  operation_.checks = std::move(verification.checks);
  operation_.evidence = std::move(verification.evidence);
  const std::size_t first_of_checks = operation_.artifacts.size();
  append(operation_.artifacts, std::move(verification.artifacts));
  warn_of_withheld(operation_, first_of_checks);
  append(operation_.warnings, std::move(verification.warnings));
}

void Chain::give_up_before_start() {
  const bool was_cancelled = live_->interrupts().cancelled();
  operation_.state = was_cancelled ? OperationState::cancelled : OperationState::not_executed;
  operation_.started_at.reset();
  operation_.reason = failure_;
  operation_.retryable = failure_may_pass_ || is_taken_up_;
}

// The command was dispatched, but how it ended cannot be told.
void Chain::give_up_on_result() {
  operation_.state = OperationState::unknown;
  operation_.reason = failure_;
  try {
    venue_->stop(command_);
  } catch (const Detached&) {
    throw;
  } catch (const std::exception& error) {
    operation_.ended_at.reset();
    operation_.reason = failure_ + "; its processes may still be running: " + error.what();
    return;
  }
  operation_.ended_at = now();
  if (live_->interrupts().cancelled()) {
    operation_.state = OperationState::cancelled;
  }
}

// A verification that has saved nothing has not happened, and may be asked for again.
void Chain::give_up_on_saving() {
  workspace_.failure = failure_;
  const std::string fate = venue_->keep(failure_);
  if (is_verification()) {
    failure_ = "the environment's changes could not be saved: " + failure_ + "; nothing is lost";
    give_up_before_start();
  } else {
    note_unsaved(operation_, failure_, fate);
  }
}

std::shared_ptr<const Operation> Chain::finish() {
  if (venue_) {
    venue_->end_credentials();
  }
  services_.faults.reach("record");
  if (network_) {
    operation_.network_events = network_->events();
    add_package_list(services_, operation_);
  }
  Transaction transaction = services_.database.begin(Durability::synced);
  if (venue_) {
    venue_->add_to_outcome(transaction);
  }
  record_outcome(services_, transaction, state_in_ledger(), operation_);
  transaction.commit();
  leave();
  return std::make_shared<const Operation>(std::move(operation_));
}

// The outcome stands whatever fails here. A later daemon removes what is left.
void Chain::leave() {
  try {
    if (network_) {
      network_->forget_journal();
    }
    if (streams_) {
      streams_->forget();
    }
    if (venue_) {
      venue_->leave();
    }
  } catch (const std::exception& error) {
    log_line("cannot tidy up after " + operation_.operation_id + ": " + error.what());
  }
}

}  // namespace provost
