#include "harness/calls/remote_job.h"

#include <algorithm>

#include "base/text.h"
#include "harness/calls/asking_target.h"

namespace provost {
namespace {

constexpr Duration longest_job_interval = std::chrono::seconds(2);
constexpr Duration longest_wait_for_stop = std::chrono::seconds(30);

enum class JobState : std::uint8_t { running, done, failed, stopped };

JobState ask_about_job(OngoingCall& call) {
  const RemoteJob& job = call.definition()->job.value();
  const Variables variables = call.variables().without_omissions();
  const std::optional<std::string> document = document_of_query(
      call.courier().read(filled(job.request, variables), call.commission_for_reading()));
  const auto fits = [&](const JsonConditions& conditions) {
    return document && !conditions.empty() &&
           !find_unmet_in_query(filled(conditions, variables), *document);
  };
  return fits(job.failed)    ? JobState::failed
         : fits(job.done)    ? JobState::done
         : fits(job.stopped) ? JobState::stopped
                             : JobState::running;
}

// Asks at least once, and then until it has ended, `until` has come, or `gives_up` says so.
JobState await_job(OngoingCall& call, Time until, const std::function<bool()>& gives_up) {
  for (Duration interval(50);; interval = std::min(2 * interval, longest_job_interval)) {
    const JobState state = ask_about_job(call);
    if (state != JobState::running || now() >= until || gives_up() || call.is_stopping()) {
      return state;
    }
    call.pause(interval);
  }
}

JobState await_or_stop_job(OngoingCall& call) {
  const RemoteJob& job = call.definition()->job.value();
  const JobState state = await_job(call, call.operation.ended_at.value() + job.timeout,
                                   [&] { return call.is_cancelled(); });
  if (state != JobState::running || !call.is_cancelled() || call.is_stopping()) {
    return state;
  }
  call.note_step("cancel_job", Stage::action);
  call.courier().send(filled(job.cancel, call.variables().without_omissions()),
                      call.commission_for_reading());
  return await_job(call, now() + longest_wait_for_stop, [] { return false; });
}

}  // namespace

bool has_started_job(const OngoingCall& call) {
  return call.operation.call.applied == true && call.definition() != nullptr &&
         call.definition()->job;
}

OperationState follow_job(OngoingCall& call, std::vector<CheckResult>& settled) {
  std::optional<std::string>& reason = call.operation.reason;
  JobState state = JobState::running;
  try {
    state = await_or_stop_job(call);
  } catch (const Error& error) {
    reason = std::string("its job cannot be followed: ") + error.what();
    return OperationState::needs_human;
  }
  if (state == JobState::running) {
    reason = call.is_cancelled() ? "it was cancelled, but its job was not seen to stop"
                                 : "its job was not done within " +
                                       format_duration(call.definition()->job->timeout) +
                                       ", and may still be running";
    return OperationState::needs_human;
  }
  if (state != JobState::done && call.is_cancelled()) {
    reason = "its job has stopped, and may have had a part of its effect";
    return OperationState::cancelled;
  }
  if (state != JobState::done) {
    settled.push_back({"job", "job", CheckStatus::failed,
                       state == JobState::failed ? "it has failed" : "somebody else has stopped it",
                       "capability:" + call.definition()->name});
  }
  return OperationState::completed;
}

}  // namespace provost
