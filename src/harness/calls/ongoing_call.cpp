#include "harness/calls/ongoing_call.h"

#include <algorithm>

#include "base/text.h"
#include "contract/json.h"
#include "control/capabilities/route_records.h"
#include "control/ledger/references.h"
#include "control/ledger/transitions.h"
#include "harness/observe.h"
#include "harness/outcome.h"
#include "harness/redaction.h"
#include "harness/saving.h"

namespace provost {
namespace {

// Up to this, a reply is whole in the ledger's record, and costs no file of its own.
constexpr std::size_t longest_inline_reply = 2 * kibibyte;

bool has_output_check(const OngoingCall& call) {
  const auto is_one = [](const Check& check) { return std::holds_alternative<OutputCheck>(check); };
  return std::ranges::any_of(call.proposal.checks, is_one) ||
         std::ranges::any_of(call.operation.decision.required_checks, is_one,
                             &DeclaredCheck::check) ||
         (call.definition() != nullptr && std::ranges::any_of(call.definition()->checks, is_one));
}

}  // namespace

OngoingCall::OngoingCall(Gate& own_gate, Admitted admitted, std::shared_ptr<Caught> own_caught)
    : gate(own_gate),
      services(own_gate.services()),
      proposal(std::move(admitted.proposal)),
      resolution(std::move(admitted.resolution)),
      operation(std::move(admitted.operation)),
      live(std::move(admitted.live)),
      caught(std::move(own_caught)),
      log([this] { return services.secrets.patterns(operation.caller.tenant); }),
      stored_state_(operation.state) {
  log.restore(operation.network_events);
}

bool OngoingCall::step(const char* name, Stage stage, const std::function<void()>& work) {
  std::optional<std::string> failure;
  try {
    services.faults.reach(name);
    work();
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    failure = operation.reason = error.what();
    operation.retryable = known == nullptr || known->kind() == ErrorKind::internal ||
                          known->kind() == ErrorKind::unavailable || is_stale_ticket(error);
  }
  operation.trace.push_back({name, stage, now(), failure});
  return !failure;
}

Commission OngoingCall::commission_for_reading() const {
  Commission commission{.capability = proposal.call()->capability,
                        .is_cancelled = [this] { return is_stopping(); }};
  if (resolution.capability) {
    commission.timeout = resolution.capability->timeout;
  }
  return commission;
}

Commission OngoingCall::commission_for_sending() const {
  Commission commission = commission_for_reading();
  commission.timeout = proposal.timeout.value_or(commission.timeout);
  commission.is_cancelled = [this] { return live->interrupts().asked_to_end(); };
  return commission;
}

const Capability* OngoingCall::definition() const {
  const std::optional<CaughtRequest>& request = proposal.call()->request;
  return request && !request->is_exact ? nullptr : resolution.capability.get();
}

Variables OngoingCall::variables() const {
  Variables variables = variables_of_call(operation.caller, proposal, resolution.arguments);
  add_findings(operation, variables);
  if (const std::string& undone = proposal.call()->compensates; !undone.empty()) {
    variables.set("compensates",
                  reference_of(services.ledger.find(operation.caller.tenant, undone).value()));
  }
  if (reply_ && !reply_->is_cut && reply_->output.size() <= mebibyte) {
    variables.set("result", as_json(reply_->output));
  }
  return variables;
}

bool OngoingCall::is_cancelled() {
  // The daemon's stop interrupts every operation too, and must leave it to the next daemon.
  if (live->interrupts().asked_to_end() && !is_stopping()) {
    operation.call.cancel_requested = true;
  }
  return operation.call.cancel_requested;
}

void OngoingCall::pause(Duration time) {
  const bool was_cancelled = operation.call.cancel_requested;
  const Instant until = instant_in(time);
  const Wakeup& wakeup = live->interrupts().wakeup();
  while (instant_in({}) < until && !is_stopping() && is_cancelled() == was_cancelled) {
    wait_readable(wakeup.descriptor(), std::chrono::ceil<Duration>(until - instant_in({})));
    wakeup.clear();
  }
}

void OngoingCall::keep_reply(ChannelReply reply) {
  const int exit_code = reply.delivery == Delivery::succeeded ? 0 : 1;
  ExecutionResult& result = operation.result.emplace();
  result.ending.exit_code = reply.exit_code.value_or(exit_code);
  result.status = reply.status;
  result.partial = reply.is_cut;
  if (reply.errors.empty() && !reply.problem.empty()) {
    reply.errors = reply.problem + "\n";
  }
  reply_ = std::move(reply);
}

void OngoingCall::save_reply() {
  if (!reply_ || !operation.result ||
      operation.result->standard_output.bytes + operation.result->standard_error.bytes > 0) {
    return;
  }
  const auto secrets = [this] { return services.secrets.patterns(operation.caller.tenant); };
  ExecutionResult& result = *operation.result;
  if (reply_->is_cut) {
    operation.warnings.emplace_back(
        "the reply was cut at its limit of rows or bytes, so it is not complete");
  }
  if (reply_->output.size() + reply_->errors.size() <= longest_inline_reply &&
      is_utf8(reply_->output) && is_utf8(reply_->errors) && !has_output_check(*this)) {
    for (const Stream stream : both_streams) {
      OutputExcerpt& excerpt = excerpt_of(result, stream);
      excerpt.text = to_utf8(
          redact(secrets(), stream == Stream::standard_output ? reply_->output : reply_->errors));
      excerpt.bytes = excerpt.text.size();
    }
    return;
  }
  CommandLog output(services.blobs, secrets);
  output.append(Stream::standard_output, reply_->output);
  output.append(Stream::standard_error, reply_->errors);
  output.finish({.reason = reply_->is_cut ? EndReason::output_limit : EndReason::exited});
  const ExecutionResult read = read_result(result.ending, output);
  result.standard_output = read.standard_output;
  result.standard_error = read.standard_error;
  save_output(operation, output);
}

void OngoingCall::note_route(const std::string& route, std::optional<Duration> latency) {
  if (resolution.capability && resolution.capability->routes.size() > 1 && !caught) {
    route_attempts_.emplace_back(route, latency);
  }
}

// Call it within a transaction. Whoever cancelled the operation may have made it `cancelling`.
OperationState OngoingCall::state_in_ledger() {
  if (live->interrupts().cancelled() && stored_state_ == OperationState::running) {
    stored_state_ =
        services.ledger.find(operation.caller.tenant, operation.operation_id).value().state;
    operation.call.cancel_requested |= stored_state_ == OperationState::cancelling;
  }
  return stored_state_;
}

void OngoingCall::record_progress() {
  Transaction transaction = services.database.begin(Durability::deferred);
  operation.state = state_in_ledger();
  if (is_in_flight(operation.state)) {
    operation.network_events = log.events();
    redact_findings(operation, services.secrets.patterns(operation.caller.tenant));
    services.ledger.amend(transaction, operation);
    transaction.commit();
  }
}

void OngoingCall::record(OperationState state, const std::string& event) {
  const std::string& tenant = operation.caller.tenant;
  operation.network_events = log.events();
  redact_findings(operation, services.secrets.patterns(tenant));
  const OperationState earlier = std::exchange(operation.state, state);
  operation.finished_at = is_in_flight(state) ? std::nullopt : std::optional(now());
  std::optional<LedgerDraft> draft(std::in_place, stored_state_, operation);
  Transaction transaction = services.database.begin(Durability::synced);
  if (live->interrupts().cancelled()) {
    draft.reset();
  }
  const OperationState from = state_in_ledger();
  if (state == OperationState::running && (is_cancelled() || is_stopping())) {
    operation.state = earlier;
    throw Error(ErrorKind::unavailable,
                is_stopping() ? "the daemon is stopping" : "it was cancelled before it was sent");
  }
  const AuditHead head =
      event.empty() && from != state
          ? services.ledger.advance(transaction, from, operation, std::move(draft))
          : services.ledger.revise(transaction, from, operation,
                                   event.empty() ? "operation.reconciled" : event,
                                   std::move(draft));
  if (!is_in_flight(state)) {
    add_receipt(services, transaction, operation, head);
    mark_compensated(transaction);
  }
  for (const auto& [route, latency] : route_attempts_) {
    note_route_attempt(transaction, tenant, resolution.capability->name, route, latency);
  }
  if (state == OperationState::needs_human && from != state) {
    gate.asking().announcer.announce(transaction, tenant, "operation.needs_human",
                                     to_json(observe(operation)));
  }
  transaction.commit();
  stored_state_ = state;
  route_attempts_.clear();
}

void OngoingCall::mark_compensated(Transaction& transaction) {
  const std::string& undone = proposal.call()->compensates;
  std::optional<Operation> first =
      undone.empty() ? std::nullopt : services.ledger.find(operation.caller.tenant, undone);
  if (!first) {
    return;
  }
  const bool has_undone = operation.state == OperationState::completed &&
                          operation.call.applied == true && operation.verdict != Verdict::failed &&
                          operation.verdict != Verdict::inconclusive;
  if (has_undone && is_legal_transition(first->state, OperationState::compensated)) {
    const OperationState from = std::exchange(first->state, OperationState::compensated);
    first->call.compensated_by = operation.operation_id;
    add_receipt(services, transaction, *first, services.ledger.advance(transaction, from, *first));
  } else if (first->call.compensated_by == operation.operation_id &&
             operation.call.applied == false) {
    const OperationState from = std::exchange(first->state, OperationState::completed);
    first->call.compensated_by.reset();
    add_receipt(services, transaction, *first,
                services.ledger.revise(transaction, from, *first, "operation.corrected"));
  }
}

void add_findings(const Operation& operation, Variables& variables) {
  if (operation.call.outside_id) {
    variables.set("operation_id", *operation.call.outside_id);
  }
  variables.set("before", operation.call.before_state);
  variables.set("after", operation.call.after_state);
  if (operation.call.resource_id) {
    variables.set("resource_id", *operation.call.resource_id);
  }
  if (operation.result && operation.result->standard_output.omitted_bytes == 0) {
    variables.set("result", as_json(operation.result->standard_output.text));
  }
}

}  // namespace provost
