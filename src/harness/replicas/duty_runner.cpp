#include "harness/replicas/duty_runner.h"

#include "base/log.h"
#include "contract/fleet.h"
#include "control/stored_record.h"
#include "harness/dispatcher.h"
#include "harness/replicas/succession.h"
#include "harness/withdrawal.h"

namespace provost {
namespace {

constexpr Duration interval_of_listening(100);
constexpr std::size_t most_duties_at_once = 64;

}  // namespace

DutyRunner::DutyRunner(Harness& harness, Dispatcher& dispatcher, const Succession& succession)
    : harness_(harness),
      dispatcher_(dispatcher),
      succession_(succession),
      thread_([this](const std::stop_token& stop) { listen(stop); }) {}

void DutyRunner::listen(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    try {
      dispatcher_.services.secrets.catch_up();
      start_waiting_ones();
      dispatcher_.distant.look();
    } catch (const std::exception& error) {
      log_line(std::string("cannot look for news of the other replicas: ") + error.what());
    }
    stopped.wait_for(lock, stop, interval_of_listening, [] { return false; });
  }
}

// The lock is held over the query, so that none is begun again just after its answer.
void DutyRunner::start_waiting_ones() {
  const std::scoped_lock lock(mutex_);
  const auto waiting = dispatcher_.services.assignments.waiting();
  const bool is_early = succession_.is_taking_over();
  if (!is_early) {
    begun_early_.clear();
  }
  for (const auto& assignment : waiting) {
    if (begun_.size() >= most_duties_at_once || begun_early_.contains(assignment.first) ||
        !begun_.insert(assignment.first).second) {
      continue;
    }
    if (is_early) {
      begun_early_.insert(assignment.first);
    }
    workers_.start([this, assignment, is_early] {
      is_early ? do_own_part(assignment.second) : answer(assignment.first, assignment.second);
      const std::scoped_lock ending(mutex_);
      begun_.erase(assignment.first);
    });
  }
}

// During a take-over a duty may be about work that is not in hand yet, so it is done again after
// that. But what is to be ended must not run on meanwhile.
void DutyRunner::do_own_part(const std::string& request) {
  try {
    if (const auto duty = from_record<DutyRequest>(request); duty.duty != Duty::attend_approval) {
      carry_out(duty);
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot do all that another replica has asked for yet: ") + error.what());
  }
}

// One that the daemon's stop has cut short is left for its next start.
void DutyRunner::answer(const std::string& assignment_id, const std::string& request) {
  DutyAnswer answer;
  try {
    answer = carry_out(from_record<DutyRequest>(request));
  } catch (const std::exception& error) {
    answer.failure = error.what();
    log_line("cannot do what another replica has asked for: " + *answer.failure);
  }
  try {
    if (!answer.failure || !dispatcher_.in_flight.is_closed()) {
      dispatcher_.services.assignments.answer(assignment_id, answer);
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot answer another replica: ") + error.what());
  }
}

DutyAnswer DutyRunner::carry_out(const DutyRequest& request) {
  Services& services = dispatcher_.services;
  switch (request.duty) {
    case Duty::cancel_operation:
      dispatcher_.begin_cancel(request.tenant, request.id);
      break;
    case Duty::attend_approval:
      dispatcher_.desk.attend(request.tenant, request.id);
      break;
    case Duty::stop_environment:
      dispatcher_.environments.withdraw_own(request.tenant, request.id, request.reason);
      break;
    case Duty::end_work:
      return {.ended = end_own_work(services, harness_, {request.tenant, request.id})};
    case Duty::follow_provider_states:
      services.fleet->follow_states();
      break;
  }
  return {};
}

}  // namespace provost
