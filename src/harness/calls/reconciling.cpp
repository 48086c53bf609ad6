#include "harness/calls/reconciling.h"

#include <algorithm>

#include "harness/calls/asking_target.h"
#include "harness/calls/completing.h"
#include "harness/calls/remote_job.h"
#include "harness/calls/sending.h"

namespace provost {
namespace {

constexpr std::size_t most_sendings = 3;  // by one route
constexpr std::size_t most_keyed_sendings = 6;
constexpr Duration first_pause(100);
constexpr Duration longest_pause = std::chrono::minutes(5);
// For a target that cannot be asked, or gives neither answer, beyond the settle time.
constexpr Duration patience_with_target = std::chrono::seconds(3);
// Its callers wait, and it keeps its thread, if it will be settled within this.
constexpr Duration longest_attendance = std::chrono::seconds(90);

// Nothing of it can have left later than this.
Time last_in_doubt(const Operation& operation) {
  Time last;
  for (const Attempt& attempt : operation.call.attempts) {
    last = attempt.delivery == Delivery::not_sent ? last : attempt.ended_at.value_or(now());
  }
  return last;
}

std::optional<Duration> settle_time_of(const OngoingCall& call) {
  const Capability* capability = call.definition();
  return capability != nullptr && capability->status ? capability->status->settle : std::nullopt;
}

bool is_absent_for_good(const OngoingCall& call, const TargetsWord& word) {
  const std::optional<Duration> settle = settle_time_of(call);
  return word.finding == Presumption::absent && settle &&
         word.asked_at >= last_in_doubt(call.operation) + *settle;
}

void conclude_applied(OngoingCall& call, const std::string& event,
                      Witness witness = Witness::target) {
  Operation& operation = call.operation;
  operation.call.applied = true;
  operation.started_at = operation.started_at.value_or(now());
  operation.ended_at = operation.ended_at.value_or(now());
  if (!operation.result) {
    call.keep_reply({Delivery::succeeded});
  }
  complete_call(call, event, witness);
}

void conclude_absent(OngoingCall& call, std::string reason, const std::string& event) {
  call.operation.call.applied = false;
  call.operation.reason = std::move(reason);
  call.operation.retryable = !call.is_cancelled();
  call.operation.verdict = Verdict::unverified;
  call.record(call.is_cancelled() && event.empty() ? OperationState::cancelled
                                                   : OperationState::not_executed,
              event);
}

class Reconciler {
 public:
  explicit Reconciler(OngoingCall& call) : call_(call), operation_(call.operation) {}

  std::optional<Time> run() {
    const Time leaves_at = now() + longest_attendance;
    if (settle_from_record()) {
      return std::nullopt;
    }
    while (operation_.state == OperationState::unknown && !call_.is_stopping()) {
      call_.services.faults.reach("reconcile");
      const std::optional<Time> settled_by = may_use_key() ? resend_with_key() : consult();
      if (settled_by && *settled_by > leaves_at) {
        note_cancel();
        return std::min(*settled_by,
                        now() + std::clamp<Duration>(
                                    std::chrono::ceil<Duration>(now() - last_in_doubt(operation_)),
                                    std::chrono::seconds(5), longest_pause));
      }
      if (settled_by) {
        note_cancel();
        call_.pause(
            std::clamp(std::chrono::ceil<Duration>(*settled_by - now()), Duration(), pause_));
        pause_ = std::min(2 * pause_, longest_pause);
      }
    }
    return std::nullopt;
  }

 private:
  // An earlier daemon may have stopped with the answer in hand.
  bool settle_from_record() {
    if (operation_.result) {
      complete_call(call_);
      return true;
    }
    if (call_.resolution.capability && call_.resolution.capability->read_only) {
      conclude_absent(call_, operation_.reason.value_or("") + "; it only reads", "");
      return true;
    }
    return false;
  }

  // The next daemon must not send what has been cancelled.
  void note_cancel() {
    if (call_.is_cancelled() && !std::exchange(is_cancel_recorded_, true)) {
      call_.record(OperationState::unknown, "operation.cancel_requested");
    }
  }

  const CapabilityRoute* route_to_repeat(std::size_t most) const {
    const std::vector<Attempt>& attempts = operation_.call.attempts;
    const Capability* capability = call_.definition();
    if (capability == nullptr || call_.proposal.call()->request || attempts.empty() ||
        !objection_.empty() || operation_.call.capability_digest != capability->digest ||
        call_.is_cancelled() ||
        std::ranges::count(attempts, attempts.back().route, &Attempt::route) >=
            static_cast<std::ptrdiff_t>(most)) {
      return nullptr;
    }
    return &*std::ranges::find(capability->routes, attempts.back().route, &CapabilityRoute::name);
  }

  // A refusal would only be repeated.
  bool may_use_key() const {
    const CapabilityRoute* route = route_to_repeat(most_keyed_sendings);
    if (route == nullptr || route->channel != ChannelKind::http ||
        !call_.definition()->idempotency ||
        (operation_.call.attempts.size() >= most_sendings &&
         operation_.call.attempts.back().delivery == Delivery::refused)) {
      return false;
    }
    // The target must still know the key when the request arrives.
    const Duration way =
        call_.commission_for_sending().timeout + settle_time_of(call_).value_or(Duration());
    return now() + way < operation_.started_at.value() + call_.definition()->idempotency->ttl;
  }

  // Nothing if it was not sent. The operation is then as it was.
  std::optional<ChannelReply> resend(const CapabilityRoute& route) {
    const std::size_t attempts_before = operation_.call.attempts.size();
    const std::optional<std::string> reason = operation_.reason;
    try {
      call_.gate.require_still_allowed(operation_, call_.proposal, call_.resolution);
      return send_attempt(call_, route);
    } catch (const Error& error) {
      if (operation_.call.attempts.size() > attempts_before) {
        throw;
      }
      operation_.state = OperationState::unknown;
      operation_.reason = reason;
      objection_ = error.what();
      return std::nullopt;
    }
  }

  void stay_unknown(const ChannelReply& reply) {
    operation_.reason = reply.problem;
    call_.is_cancelled();
    call_.record(OperationState::unknown);
  }

  // Only a success settles it. A refusal may be of the repetition alone, as a 409 is.
  std::optional<Time> resend_with_key() {
    const CapabilityRoute& route = *route_to_repeat(most_keyed_sendings);
    std::optional<ChannelReply> reply = resend(route);
    if (reply && reply->delivery == Delivery::succeeded) {
      take_answer(call_, route, std::move(*reply));
    } else if (reply) {
      stay_unknown(*reply);
      return now() + pause_;
    }
    return std::nullopt;
  }

  void send_anew() {
    const CapabilityRoute* route = route_to_repeat(most_sendings);
    std::optional<ChannelReply> reply = route == nullptr ? std::nullopt : resend(*route);
    if (!reply && call_.is_stopping()) {
      return;
    }
    if (!reply || reply->delivery == Delivery::not_sent) {
      const std::string cause = reply ? reply->problem
                                : objection_.empty()
                                    ? operation_.reason.value_or("")
                                    : "it was not sent again, because " + objection_;
      conclude_absent(call_, "the target says that it did not happen; " + cause, "");
    } else if (reply->delivery == Delivery::unknown) {
      stay_unknown(*reply);
      pause_ = first_pause;
    } else {
      take_answer(call_, *route, std::move(*reply));
    }
  }

  // Returns by when it will be settled, if it is to be asked again.
  std::optional<Time> consult() {
    const TargetsWord word = ask_target(call_);
    const std::optional<Duration> settle = settle_time_of(call_);
    if (call_.is_stopping()) {
      return std::nullopt;
    }
    const bool is_absent = word.finding == Presumption::absent;
    const Time due = last_in_doubt(operation_) + settle.value_or(Duration()) +
                     (is_absent ? Duration() : patience_with_target);
    if (word.finding != Presumption::applied && word.may_change && word.asked_at < due) {
      return due;
    }
    note_finding(operation_, word.finding, "target", word.detail);
    call_.note_step("reconcile", Stage::action);
    if (word.finding == Presumption::applied) {
      conclude_applied(call_, "");
    } else if (is_absent && operation_.call.taken_from) {
      operation_.reason = "the target does not have it, but the replica " +
                          *operation_.call.taken_from +
                          " fell silent while it had the call, and may yet send it; once that one "
                          "has ended, a person can run `provost op reconcile`";
      call_.record(OperationState::needs_human);
    } else if (is_absent_for_good(call_, word)) {
      send_anew();
    } else {
      operation_.reason =
          operation_.reason.value_or("no reply came") + "; " +
          (is_absent ? "the target does not have it, but without `settle` it may still arrive"
                     : word.detail);
      call_.record(OperationState::needs_human);
    }
    return std::nullopt;
  }

  OngoingCall& call_;
  Operation& operation_;
  Duration pause_ = first_pause;
  bool is_cancel_recorded_ = operation_.call.cancel_requested;
  std::string objection_;  // why it may not be sent again
};

}  // namespace

std::optional<Time> reconcile_unknown(OngoingCall& call) {
  return Reconciler(call).run();
}

bool has_same_definition(const OngoingCall& call) {
  const std::optional<std::string>& digest = call.operation.call.capability_digest;
  return !digest || (call.resolution.capability && call.resolution.capability->digest == digest);
}

void ask_target_again(OngoingCall& call, const Identity& asker) {
  Operation& operation = call.operation;
  const bool is_open = operation.state == OperationState::needs_human;
  const bool is_person = asker.role != Role::agent;
  const bool is_confirmed = operation.call.applied == true;
  const bool was_accepted =
      is_confirmed ||
      std::ranges::count(operation.call.attempts, Delivery::succeeded, &Attempt::delivery) > 0;
  const std::string event = is_open ? "" : "operation.corrected";
  if (!has_same_definition(call) && (!is_person || is_confirmed)) {
    note_finding(operation, Presumption::unclear, "target",
                 "it was not asked, since the capability has changed and may mean something else");
    call.record(operation.state);
    return;
  }
  if (is_open && has_started_job(call)) {
    complete_call(call);
    return;
  }
  const TargetsWord word = ask_target(call);
  note_finding(operation, word.finding, "target", word.detail);
  // Until an undo is judged to have worked, what it undoes stays on record as done.
  const bool is_judged_again =
      operation.state == OperationState::completed &&
      (operation.verdict == Verdict::inconclusive ||
       (operation.verdict == Verdict::failed && !call.proposal.call()->compensates.empty()));
  // What a query by business values finds after a refusal may be somebody else's.
  const bool may_be_anothers =
      operation.state == OperationState::completed && operation.call.applied == false &&
      word.finding == Presumption::applied && !call.definition()->status->names_call;
  if (word.finding == Presumption::applied && (!is_confirmed || is_judged_again) &&
      !may_be_anothers) {
    conclude_applied(call, event);
  } else if (is_absent_for_good(call, word) && !operation.call.attempts.empty() &&
             operation.call.applied != false && operation.state != OperationState::compensated &&
             (is_person || (!was_accepted && !operation.call.taken_from))) {
    conclude_absent(call, "the target says that it did not happen", event);
  } else {
    call.record(operation.state);
  }
}

void take_word(OngoingCall& call, const Identity& person, const ResolutionRequest& word) {
  note_finding(call.operation, word.applied ? Presumption::applied : Presumption::absent,
               person.subject(), word.note);
  if (!word.applied) {
    conclude_absent(call, person.user + " found that it did not happen", "operation.resolved");
    return;
  }
  if (word.resource_id) {
    call.operation.call.resource_id = word.resource_id;
  }
  conclude_applied(call, "operation.resolved", Witness::person);
}

}  // namespace provost
