#include "harness/chain.h"

#include <algorithm>

#include "base/error.h"
#include "harness/check_world.h"
#include "harness/outcome.h"
#include "harness/redaction.h"
#include "harness/resolution.h"
#include "harness/saving.h"

namespace provost {
namespace {

constexpr std::uint64_t default_output_mb = 4096;

std::vector<DeclaredCheck> all_checks(const Proposal& proposal, const Decision& decision) {
  std::vector<DeclaredCheck> checks;
  checks.reserve(proposal.checks.size() + decision.required_checks.size());
  for (const Check& check : proposal.checks) {
    checks.push_back({check, "caller"});
  }
  checks.insert(checks.end(), decision.required_checks.begin(), decision.required_checks.end());
  return checks;
}

Command command_for(const Proposal& proposal, const ResourceBudget& default_limits) {
  // Output is stored on disk too, so a disk limit bounds it as well.
  const ResourceBudget& asked = proposal.environment.budget;
  const std::uint64_t usual_mb = default_limits.output_mb.value_or(default_output_mb);
  const std::uint64_t output_mb =
      asked.output_mb.value_or(std::min(usual_mb, asked.disk_mb.value_or(usual_mb)));
  return {.argv = words_of(proposal.action),
          .env = proposal.environment.env,
          .cwd = proposal.environment.cwd,
          .timeout = proposal.timeout.value_or(default_timeout),
          .output_limit = output_mb * mebibyte};
}

template <class Item>
void append(std::vector<Item>& list, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(list));
}

}  // namespace

Chain::Chain(Services& services, const ResourceBudget& default_limits, Admitted admitted,
             Input input, EnvironmentSlot& environment)
    : services_(services),
      proposal_(std::move(admitted.proposal)),
      resolution_(std::move(admitted.resolution)),
      operation_(std::move(admitted.operation)),
      live_(std::move(admitted.live)),
      input_(input),
      environment_(environment),
      checks_(all_checks(proposal_, operation_.decision)),
      command_(command_for(proposal_, default_limits)) {}

std::shared_ptr<const Operation> Chain::run() {
  const bool may_run = step("route", Stage::channel, [&] { route(); }) &&
                       step("provision", Stage::readiness, [&] { provision(); }) &&
                       step("check_ticket", Stage::identity, [&] { check_ticket(); }) &&
                       step("credentials", Stage::identity, [&] { issue_credentials(); }) &&
                       step("dispatch", Stage::action, [&] { record_intent(); });
  if (!may_run) {
    give_up_before_start();
    return finish();
  }
  if (!step("execute", Stage::action, [&] { execute(ticket_.value()); })) {
    if (operation_.state == OperationState::not_executed) {
      give_up_before_start();
      return finish();
    }
    give_up_on_result();
  }
  if (!step("save", Stage::artifacts, [&] { save(); })) {
    workspace_.failure = failure_;
    keep_unsaved(operation_, environment(), failure_);
  }
  const bool is_judged = operation_.result && step("verify", Stage::verification, [&] { judge(); });
  if (!is_judged && !checks_.empty()) {
    operation_.verdict = Verdict::inconclusive;
  }
  return finish();
}

bool Chain::step(const char* name, Stage stage, const std::function<void()>& work) {
  std::optional<std::string> failure;
  try {
    services_.faults.reach(name);
    work();
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    failure = failure_ = error.what();
    failure_may_pass_ = known == nullptr || known->kind() == ErrorKind::internal ||
                        known->kind() == ErrorKind::unavailable || is_stale_ticket(error);
  }
  operation_.trace.push_back({name, stage, now(), failure});
  return !failure;
}

void Chain::route() {
  const EnvironmentSpec& spec = resolution_.environment;
  if (!spec.provider.empty() && spec.provider != services_.provider.name()) {
    throw Error(ErrorKind::unsupported, "there is no provider `" + spec.provider + "`; there is `" +
                                            services_.provider.name() + "`");
  }
  // Also those of the checks, which would otherwise be missed only after the action has run.
  for (const Grants* grants : proposal_.all_grants()) {
    for (const std::string& name : grants->secret_names()) {
      if (!resolution_.secret_ids.contains(name)) {
        throw Error(ErrorKind::invalid, std::string("there is no secret ")
                                            .append(name)
                                            .append("; `provost secret set` stores one"));
      }
    }
  }
  for (const DeclaredCheck& declared : checks_) {
    if (spec.write && needs_base(declared.check)) {
      throw Error(ErrorKind::unsupported,
                  declared.declared_by + " requires a " + std::string(type_of(declared.check)) +
                      " check, which needs the unchanged base; run without --write");
    }
  }
  operation_.channel = "shell";
}

void Chain::provision() {
  if (!environment_) {
    environment_.emplace(services_, HeldEnvironment::new_record(operation_, resolution_.environment,
                                                                Purpose::action));
  }
  const EnvironmentRecord& record = environment().record();
  if (record.spec.workspace != resolution_.environment.workspace) {
    throw Error(ErrorKind::conflict, "the workspace's path has changed since the task began");
  }
  operation_.environment_id = record.environment_id;
  const Grants& grants = resolution_.environment.grants;
  environment().provision({&grants});
  Boundary boundary = record.boundary;
  if (const std::optional<std::uint64_t> rate = grants.network.bytes_per_second) {
    boundary.limits.push_back({"bandwidth", format_size(*rate) + "/s", "the gateway"});
  }
  if (const std::optional<std::uint64_t> most = grants.network.max_bytes) {
    boundary.limits.push_back({"transfer", format_size(*most), "the gateway"});
  }
  boundary.limits.push_back(
      {"output", format_size(command_.output_limit), "the guest and the daemon"});
  boundary.limits.push_back(
      {"time", format_duration(command_.timeout), "the guest and the daemon"});
  operation_.workspace = record.workspace;
  operation_.boundary = std::move(boundary);
}

// Time has passed since admission: the ticket may have expired or been revoked, and the
// proposal's names may stand for something else.
void Chain::check_ticket() {
  const Resolution fresh = resolve(operation_.caller, proposal_, services_);
  ticket_ = require_ticket(services_, operation_.ticket.value_or(""), operation_.caller,
                           operation_.operation_id, fresh);
}

void Chain::issue_credentials() {
  const auto decide_again = [this, caller = operation_.caller] {
    return services_.policy.decide(caller, proposal_, resolution_);
  };
  network_.emplace(services_, ticket_.value(), resolution_, decide_again, live_->interrupts(),
                   spool_prefix(environment().record().environment_id, operation_));
  session_ = network_->open(resolution_.environment.grants);
}

void Chain::record_intent() {
  Transaction transaction = services_.database.begin(Durability::synced);
  if (live_->interrupts().cancelled()) {
    throw Error("it was cancelled before it started");
  }
  operation_.state = OperationState::running;
  operation_.started_at = now();
  services_.environments.save(transaction, environment().record());
  services_.ledger.advance(transaction, stored_state_, operation_);
  transaction.commit();
  stored_state_ = OperationState::running;
}

// Takes the ticket so that no path without a checked one compiles.
void Chain::execute(const CheckedTicket&) {
  CommandLog& log = log_.emplace(
      services_.blobs, [this] { return secrets(); },
      spool_prefix(environment().record().environment_id, operation_));
  const auto take_output = [&](Stream stream, std::string_view bytes) {
    if (const BlobWriter* writer = log.append(stream, bytes)) {
      live_->announce_output(stream, writer->descriptor(), writer->size());
    }
  };
  Sha256 input_hash;
  bool has_streamed_input = false;
  Ending ending;
  try {
    ending = run_in_session(
        environment().provision(), command_,
        {input_source(input_hash, has_streamed_input), take_output, &live_->interrupts()},
        std::move(session_));
  } catch (const NotStarted&) {
    operation_.state = OperationState::not_executed;
    throw;
  }
  operation_.ended_at = now();
  log.finish(ending);
  announce_output();
  ExecutionResult result = read_result(ending, log);
  if (has_streamed_input) {
    result.streamed_input_hash = input_hash.hash();
  }
  operation_.result = std::move(result);
  operation_.state = state_after(ending);
}

// For what the redactor has held back until the end.
void Chain::announce_output() {
  for (const Stream stream : both_streams) {
    if (const BlobWriter* writer = log_->find(stream)) {
      live_->announce_output(stream, writer->descriptor(), writer->size());
    }
  }
}

InputSource Chain::input_source(Sha256& hash, bool& has_bytes) {
  if (const ExecAction* exec = proposal_.exec(); exec != nullptr && exec->input) {
    return input_from_text(*exec->input);
  }
  if (input_ == Input::none) {
    return {};
  }
  return [&](std::size_t at_most) {
    std::optional<std::string> bytes = live_->take_input(at_most);
    if (bytes && !bytes->empty()) {
      hash.update(*bytes);
      has_bytes = true;
    }
    return bytes;
  };
}

void Chain::save() {
  // The output goes last: until it is stored, recovery can still find it in the spool.
  std::exception_ptr failure;
  try {
    if (!operation_.ended_at) {
      throw Error("its processes may still be running");
    }
    workspace_ = save_workspace(operation_, checks_, environment(), services_);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (log_) {
    log_->finish();
    announce_output();
    save_output(operation_, *log_);
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
  if (operation_.result && (!operation_.artifacts.empty() || !checks_.empty())) {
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
  live_->interrupts().pass_only_ending_signals();
  CheckWorld world(services_, operation_, resolution_.environment, command_, live_->interrupts(),
                   network_.value());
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
  session_.reset();
  const bool was_cancelled = live_->interrupts().cancelled();
  operation_.state = was_cancelled ? OperationState::cancelled : OperationState::not_executed;
  operation_.started_at.reset();
  operation_.reason = failure_;
  operation_.retryable = failure_may_pass_;
}

// The command was dispatched, but how it ended cannot be told.
void Chain::give_up_on_result() {
  operation_.state = OperationState::unknown;
  operation_.reason = failure_;
  try {
    environment().stop();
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

std::shared_ptr<const Operation> Chain::finish() {
  services_.faults.reach("record");
  if (network_) {
    operation_.network_events = network_->events();
  }
  Transaction transaction = services_.database.begin(Durability::synced);
  if (environment_ && environment().record().problem) {
    services_.environments.save(transaction, environment().record());
  }
  record_outcome(services_, transaction, state_in_ledger(), operation_);
  transaction.commit();
  if (network_) {
    network_->forget_journal();
  }
  return std::make_shared<const Operation>(std::move(operation_));
}

}  // namespace provost
