#include "harness/calls/completing.h"

#include <algorithm>

#include "contract/living_environment.h"
#include "control/secrets/sealed_blobs.h"
#include "harness/calls/asking_target.h"
#include "harness/calls/remote_job.h"
#include "harness/calls/screen_route.h"
#include "verifier/verify.h"

namespace provost {
namespace {

// For the status query to agree with a success: without `settle`, and with any.
constexpr Duration usual_time_to_confirm = std::chrono::seconds(3);
constexpr Duration longest_time_to_confirm = std::chrono::seconds(90);
constexpr Duration longest_confirming_interval = std::chrono::seconds(2);

// What the verifier may read for a call.
class CallWorld final : public World {
 public:
  CallWorld(OngoingCall& call, const std::vector<DeclaredCheck>& checks)
      : call_(call), checks_(checks) {}

  Descriptor open(const Artifact& artifact) override {
    return open_content(call_.services.blobs, call_.services.secrets, artifact);
  }

  std::unique_ptr<CheckSite> fresh_site(const CommandCheck& /*check*/,
                                        std::size_t /*number*/) override {
    throw Error("a call has no workspace");
  }

  ChannelReply ask(const ChannelRequest& request, std::size_t check_number) override {
    Commission commission = call_.commission_for_reading();
    commission.check = check_number;
    if (!checks_.at(check_number - 1).declared_by.starts_with("capability:")) {
      commission.capability.clear();
    }
    return call_.courier().read(request, commission);
  }

  PageSight look(const PageCheck& check, std::size_t /*number*/, bool /*is_last*/) override {
    return call_.looks.take(check);
  }

  bool pause(Duration time) override {
    return pause_unless_interrupted(call_.live->interrupts(), time);
  }

 private:
  OngoingCall& call_;
  const std::vector<DeclaredCheck>& checks_;
};

// The outcomes of the checks that cannot even be asked go into `settled`.
std::vector<DeclaredCheck> checks_of_call(OngoingCall& call, std::vector<CheckResult>& settled) {
  Operation& operation = call.operation;
  std::vector<DeclaredCheck> checks;
  for (const Check& check : call.proposal.checks) {
    checks.push_back({check, "caller"});
  }
  std::ranges::copy(operation.decision.required_checks, std::back_inserter(checks));
  const Capability* capability = call.definition();
  if (capability == nullptr) {
    return checks;
  }
  const std::string declared_by = "capability:" + capability->name;
  const auto route = std::ranges::find(capability->routes,
                                       operation.call.routing.value_or(Routing()).selected_route,
                                       &CapabilityRoute::name);
  if (route != capability->routes.end() && route->resource_id && !operation.call.resource_id &&
      !operation.call.attempts.empty() &&
      operation.call.attempts.back().delivery == Delivery::succeeded) {
    settled.push_back({std::string(OutputCheck::type), "resource id", CheckStatus::failed,
                       "the reply has none at " + *route->resource_id, declared_by});
  }
  const Variables variables =
      capability->checks.empty() ? Variables() : call.variables().without_omissions();
  const bool has_page =
      route != capability->routes.end() && std::holds_alternative<BrowserCall>(route->request);
  for (const Check& check : capability->checks) {
    if (!has_page && std::holds_alternative<PageCheck>(check)) {
      const std::string warning = "its page checks were left out, since this route has no page";
      if (std::ranges::count(operation.warnings, warning) == 0) {
        operation.warnings.push_back(warning);
      }
      continue;
    }
    try {
      checks.push_back({filled(check, variables), declared_by});
    } catch (const Error& error) {
      const std::string type(type_of(check));
      settled.push_back({type, type, CheckStatus::inconclusive, error.what(), declared_by});
    }
  }
  return checks;
}

void judge_call(OngoingCall& call, std::vector<CheckResult> settled) {
  Operation& operation = call.operation;
  const std::vector<DeclaredCheck> checks = checks_of_call(call, settled);
  CallWorld world(call, checks);
  Verification verification = verify(operation, {}, checks, world);
  operation.verdict = verification.verdict;
  operation.checks = std::move(verification.checks);
  operation.evidence = std::move(verification.evidence);
  std::ranges::move(verification.artifacts, std::back_inserter(operation.artifacts));
  for (CheckResult& result : settled) {
    const bool has_failed =
        result.status == CheckStatus::failed || operation.verdict == Verdict::failed;
    operation.verdict = has_failed ? Verdict::failed : Verdict::inconclusive;
    operation.checks.push_back(std::move(result));
  }
}

// The target may commit after its reply, so it has its `settle` time for that.
TargetsWord await_finding(OngoingCall& call) {
  const std::optional<Duration> settle = call.definition()->status.value().settle;
  const Time due = call.operation.ended_at.value() +
                   std::min(settle.value_or(usual_time_to_confirm), longest_time_to_confirm);
  TargetsWord word;
  for (Duration interval(50);; interval = std::min(2 * interval, longest_confirming_interval)) {
    call.pause(interval);
    word = ask_target(call);
    if (word.finding == Presumption::applied || !word.may_change || word.asked_at >= due ||
        call.is_stopping() || call.is_cancelled()) {
      return word;
    }
  }
}

CheckResult doubt_by_status(const OngoingCall& call, const TargetsWord& word, std::string detail) {
  const Capability& capability = *call.definition();
  const std::optional<Duration> settle = capability.status.value().settle;
  const bool is_lost = settle && word.finding == Presumption::absent &&
                       word.asked_at >= call.operation.ended_at.value() + *settle;
  return {"status", "status", is_lost ? CheckStatus::failed : CheckStatus::inconclusive,
          std::move(detail), "capability:" + capability.name};
}

void confirm_success(OngoingCall& call, std::vector<CheckResult>& settled) {
  const TargetsWord word = await_finding(call);
  if (word.finding == Presumption::applied) {
    call.operation.call.after_state = read_state(call, "after");
    return;
  }
  call.operation.call.applied.reset();
  settled.push_back(doubt_by_status(
      call, word, "the target answered with success, but its status query does not find it"));
}

// Steps that were done may still have had no effect.
void ask_about_steps(OngoingCall& call, std::vector<CheckResult>& settled) {
  if (!awaits_confirmation(call) || !call.definition()->status) {
    return;
  }
  const TargetsWord word = await_finding(call);
  note_finding(call.operation, word.finding, "target", word.detail);
  if (word.finding == Presumption::applied) {
    note_confirmation(call);
    return;
  }
  settled.push_back(doubt_by_status(
      call, word,
      "its steps were done, but " +
          (word.detail.empty() ? "its status query does not find it" : word.detail)));
}

// Without a status query, the definition has a check that reads the outcome.
void weigh_checks_of_steps(OngoingCall& call) {
  if (awaits_confirmation(call) && !call.definition()->status &&
      call.operation.verdict == Verdict::verified) {
    note_confirmation(call);
  }
}

// The target is the authority, also against its own reply. But what a query by business values
// finds after a refusal may be somebody else's, and the very reason for the refusal.
void weigh_after_state(OngoingCall& call, std::vector<CheckResult>& settled) {
  CallRecord& record = call.operation.call;
  const Capability* capability = call.definition();
  if (capability == nullptr || !capability->is_state_from_status) {
    return;
  }
  if (record.applied == true) {
    if (!capability->job && finding_in_after_state(call) == Presumption::absent) {
      confirm_success(call, settled);
    }
  } else if (capability->status->names_call &&
             finding_in_after_state(call) == Presumption::applied) {
    note_finding(call.operation, Presumption::applied, "target", "against its reply");
    record.applied = true;
  }
}

bool has_work_left(const OngoingCall& call) {
  const Capability* capability = call.definition();
  return !call.proposal.checks.empty() || !call.operation.decision.required_checks.empty() ||
         (capability != nullptr &&
          (capability->job || !capability->checks.empty() || awaits_confirmation(call) ||
           !std::holds_alternative<std::monostate>(capability->state)));
}

}  // namespace

void complete_call(OngoingCall& call, const std::string& event, Witness witness) {
  Operation& operation = call.operation;
  operation.reason.reset();
  operation.retryable = false;
  try {
    call.save_reply();
  } catch (const Error& error) {
    operation.warnings.push_back(std::string("its reply could not be saved: ") + error.what());
  }
  OperationState state = OperationState::completed;
  std::vector<CheckResult> settled;
  const bool may_wait = has_work_left(call);
  if (may_wait) {
    call.record_progress();
  }
  ask_about_steps(call, settled);
  if (witness == Witness::target && has_started_job(call)) {
    state = follow_job(call, settled);
  }
  operation.call.after_state = read_state(call, "after");
  if (state == OperationState::completed) {
    if (witness == Witness::target) {
      weigh_after_state(call, settled);
    }
    call.services.faults.reach("verify");
    judge_call(call, std::move(settled));
    weigh_checks_of_steps(call);
    call.note_step("verify", Stage::verification);
  }
  if (may_wait && call.is_stopping()) {
    throw Detached();
  }
  if (state == OperationState::completed && operation.call.applied == true && call.is_cancelled()) {
    operation.warnings.emplace_back("the cancel came too late: the target has done it");
  }
  call.services.faults.reach("record");
  call.record(state, event);
}

}  // namespace provost
