#include "cli/rollout.h"

#include <algorithm>
#include <thread>

#include "base/http/problem.h"
#include "base/ids.h"
#include "base/units.h"
#include "cli/approval_wait.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "contract/rerun.h"

namespace provost::cli {
namespace {

constexpr int most_failures = 6;
constexpr int most_new_attempts = 2;

// Longer each time, and uneven, so that those who were turned away together do not return together.
void back_off(int round) {
  const Duration longest = Duration(50) * (1 << std::min(round, 6));
  const int share = 128 + (static_cast<unsigned char>(random_bytes(1)[0]) / 2);
  std::this_thread::sleep_for(longest * share / 256);
}

bool says_it_is_full(const http::Problem& problem) {
  if (!problem.member("quota").empty()) {
    return !problem.member("retry_after").empty();
  }
  return problem.status() == 429 ||
         (problem.status() == 503 &&
          std::string_view(problem.what()).find("limit of") != std::string::npos);
}

// Every request here is safe to send again, since it names its operation.
Observation ask(const std::function<std::string(Client&)>& request) {
  for (int round = 0, failures = 0;; ++round) {
    try {
      Client client;
      return read_reply<Observation>(request(client));
    } catch (const http::Problem& problem) {
      if (!says_it_is_full(problem) && (problem.status() < 502 || ++failures > most_failures)) {
        throw;
      }
      if (const std::string pause = problem.member("retry_after"); !pause.empty()) {
        std::this_thread::sleep_for(parse_duration(pause));
        round = 0;
      }
    } catch (const Error&) {
      if (++failures > most_failures) {
        throw;
      }
    }
    back_off(round);
  }
}

bool exists(const std::string& operation_id) {
  try {
    ask([&](Client& client) { return client.get(operation_path(operation_id, "/observation")); });
    return true;
  } catch (const http::Problem& problem) {
    if (problem.status() != 404) {
      throw;
    }
    return false;
  }
}

void await_approval(Observation& last, bool waits) {
  if (waits && last.state == OperationState::awaiting_approval) {
    remark_on_approval(last.approval_id.value_or(""));
    last = ask([&](Client& client) {
      return client.get(operation_path(last.operation_id, "/observation?wait=true"));
    });
  }
}

// A clean second attempt would hide that.
bool has_scan_finding(const Observation& observation) {
  return std::ranges::any_of(observation.artifacts, [](const ArtifactRef& artifact) {
    return artifact.scan_status == ScanStatus::contains_secret ||
           artifact.scan_status == ScanStatus::flagged ||
           artifact.scan_status == ScanStatus::redacted;
  });
}

void follow_attempts(Rollout& rollout, bool retry_faults, bool waits_for_approval) {
  Observation& last = rollout.observation;
  await_approval(last, waits_for_approval);
  int new_attempts = 0;
  while (outcome_of(last) == RolloutOutcome::fault ||
         outcome_of(last) == RolloutOutcome::cancelled) {
    if (!exists(next_attempt_id(last.operation_id))) {
      const bool never_ran = last.state == OperationState::not_executed && last.retryable;
      // One that was cancelled just now is meant to stop, and one that was refused just now, as for
      // its isolation, would be refused again.
      const bool is_final = last.state == OperationState::cancelled ||
                            (last.state == OperationState::not_executed && !last.retryable);
      const bool is_wanted = is_final ? retry_faults && new_attempts == 0 && rollout.known_before
                                      : retry_faults || never_ran;
      if (!is_wanted || has_scan_finding(last) || ++new_attempts > most_new_attempts) {
        return;
      }
      back_off(new_attempts);
    }
    try {
      last = ask(
          [&](Client& client) { return client.post(operation_path(last.operation_id, "/retry")); });
    } catch (const http::Problem& problem) {
      last.warnings.emplace_back(problem.what());
      return;
    }
    await_approval(last, waits_for_approval);
  }
}

}  // namespace

RolloutOutcome outcome_of(const Observation& observation) {
  if (observation.state == OperationState::denied) {
    return RolloutOutcome::denied;
  }
  if (observation.state == OperationState::awaiting_approval) {
    return RolloutOutcome::awaiting_approval;
  }
  if (observation.state == OperationState::cancelled) {
    return RolloutOutcome::cancelled;
  }
  if (observation.state != OperationState::completed ||
      observation.verdict == Verdict::inconclusive) {
    return RolloutOutcome::fault;
  }
  if (observation.verdict != Verdict::unverified) {
    return observation.verdict == Verdict::verified ? RolloutOutcome::verified
                                                    : RolloutOutcome::failed;
  }
  if (observation.result && !observation.result->ending.succeeded()) {
    return RolloutOutcome::failed;
  }
  // A completed operation has a reason only if its files were not saved.
  return observation.reason ? RolloutOutcome::fault : RolloutOutcome::succeeded;
}

Rollout roll_out(const BatchLine& line, bool retry_faults, bool waits_for_approval) {
  Rollout rollout{.line = line.number, .known_before = exists(line.operation_id)};
  try {
    rollout.observation =
        ask([&](Client& client) { return client.post("/v1/operations", line.request); });
  } catch (const http::Problem& problem) {
    const bool is_refusal = problem.status() < 500 || problem.status() == 501;
    rollout.outcome = is_refusal ? RolloutOutcome::refused : RolloutOutcome::fault;
    const bool may_have_run = !is_refusal && exists(line.operation_id);
    rollout.observation = {
        .operation_id = line.operation_id,
        .state = may_have_run ? OperationState::unknown : OperationState::not_executed,
        .summary = problem.what(),
        .reason = problem.what()};
    return rollout;
  }
  follow_attempts(rollout, retry_faults, waits_for_approval);
  rollout.outcome = outcome_of(rollout.observation);
  return rollout;
}

}  // namespace provost::cli
