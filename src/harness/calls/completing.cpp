#include "harness/calls/completing.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "contract/living_environment.h"
#include "control/secrets/redaction/redactor.h"
#include "control/secrets/sealed_blobs.h"
#include "verifier/verify.h"

namespace provost {
namespace {

constexpr std::size_t longest_state = 16 * kibibyte;
constexpr Duration longest_job_interval = std::chrono::seconds(2);
constexpr Duration longest_wait_for_stop = std::chrono::seconds(30);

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

  bool pause(Duration time) override {
    return pause_unless_interrupted(call_.live->interrupts(), time);
  }

 private:
  OngoingCall& call_;
  const std::vector<DeclaredCheck>& checks_;
};

// The outcomes of the checks that cannot even be asked go into `settled`.
std::vector<DeclaredCheck> checks_of_call(const OngoingCall& call,
                                          std::vector<CheckResult>& settled) {
  const Operation& operation = call.operation;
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
  const Variables variables = capability->checks.empty() ? Variables() : call.variables();
  for (const Check& check : capability->checks) {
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
  for (CheckResult& result : settled) {
    const bool has_failed =
        result.status == CheckStatus::failed || operation.verdict == Verdict::failed;
    operation.verdict = has_failed ? Verdict::failed : Verdict::inconclusive;
    operation.checks.push_back(std::move(result));
  }
}

// Asks until the conditions hold. False once `until` has come, or `gives_up` says so.
bool await_job(OngoingCall& call, const JsonConditions& conditions, Time until,
               const std::function<bool()>& gives_up) {
  const Variables variables = call.variables();
  const ChannelRequest request = filled(call.definition()->job->request, variables);
  const JsonConditions wanted = filled(conditions, variables);
  for (Duration interval(50);; interval = std::min(2 * interval, longest_job_interval)) {
    const auto document =
        document_of_query(call.courier().read(request, call.commission_for_reading()));
    if (document && !find_unmet(wanted, *document)) {
      return true;
    }
    if (now() >= until || gives_up() || call.is_stopping()) {
      return false;
    }
    call.pause(interval);
  }
}

// The state in which that leaves the call.
OperationState follow_job(OngoingCall& call, std::vector<CheckResult>& settled) {
  const RemoteJob& job = call.definition()->job.value();
  CheckResult unfinished{
      "job", "job", CheckStatus::inconclusive,
      "it was not done within " + format_duration(job.timeout) + ", and may still be running",
      "capability:" + call.definition()->name};
  try {
    if (await_job(call, job.done, call.operation.ended_at.value() + job.timeout,
                  [&] { return call.is_cancelled(); })) {
      return OperationState::completed;
    }
    if (call.is_cancelled() && !call.is_stopping()) {
      call.note_step("cancel_job", Stage::action);
      call.courier().send(filled(job.cancel, call.variables()), call.commission_for_reading());
      const bool has_stopped =
          await_job(call, job.stopped, now() + longest_wait_for_stop, [] { return false; });
      call.operation.reason = has_stopped
                                  ? "its job has stopped, and may have had a part of its effect"
                                  : "it was cancelled, but its job was not seen to stop";
      return has_stopped ? OperationState::cancelled : OperationState::needs_human;
    }
  } catch (const Error& error) {
    unfinished.detail = error.what();
  }
  settled.push_back(std::move(unfinished));
  return OperationState::completed;
}

bool has_work_left(const OngoingCall& call) {
  const Capability* capability = call.definition();
  return !call.proposal.checks.empty() || !call.operation.decision.required_checks.empty() ||
         (capability != nullptr && (capability->job || !capability->checks.empty() ||
                                    !std::holds_alternative<std::monostate>(capability->state)));
}

}  // namespace

std::optional<std::string> document_of_query(const ChannelReply& reply) {
  if (reply.status == 404) {
    return R"({"status":404})";
  }
  return reply.delivery == Delivery::succeeded && !reply.is_cut ? std::optional(reply.output)
                                                                : std::nullopt;
}

std::optional<std::string> masked_resource_id(const OngoingCall& call, std::string_view document,
                                              const std::string& pointer) {
  const std::optional<std::string> id = find_scalar(document, pointer);
  if (!id || id->size() > kibibyte) {
    return std::nullopt;
  }
  return redact(call.services.secrets.patterns(call.operation.caller.tenant), *id);
}

JsonText read_state(OngoingCall& call, const std::string& moment) {
  const Capability* capability = call.definition();
  if (capability == nullptr || std::holds_alternative<std::monostate>(capability->state)) {
    return {};
  }
  std::string problem;
  try {
    const ChannelReply reply = call.courier().read(filled(capability->state, call.variables()),
                                                   call.commission_for_reading());
    if (const std::optional<std::string> document = document_of_query(reply)) {
      return as_json(document->size() <= longest_state ? *document : sha256(*document));
    }
    problem = reply.problem;
  } catch (const MissingValue&) {
    // The status query stands in, and may be about what only the answer tells.
    return {};
  } catch (const Error& error) {
    problem = error.what();
  }
  call.operation.warnings.push_back("the target's state " + moment +
                                    " it could not be read: " + problem);
  return {};
}

void complete_call(OngoingCall& call, const std::string& event) {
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
  if (operation.call.applied == true && call.definition() != nullptr && call.definition()->job) {
    state = follow_job(call, settled);
  }
  operation.call.after_state = read_state(call, "after");
  if (state == OperationState::completed) {
    call.services.faults.reach("verify");
    judge_call(call, std::move(settled));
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
