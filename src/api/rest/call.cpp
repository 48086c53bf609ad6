#include "api/rest/call.h"

#include "harness/observe.h"
#include "harness/records.h"

namespace provost::rest {

void Call::reply_json(const json::value& value, int status) const {
  exchange.reply(status, http::json_type, json::serialize(value) + "\n");
}

void Call::await_end(LiveOperation& operation) const {
  const std::shared_ptr<const Wakeup> change = operation.watch();
  while (!operation.progress().finished) {
    exchange.wait_for(change->descriptor(), std::chrono::hours(1));
    change->clear();
  }
}

void Call::reply_with_outcome(LiveOperation& operation) const {
  const bool waits = query.flag("wait_for_approval");
  const std::shared_ptr<const Wakeup> change = operation.watch();
  while (!operation.progress().finished) {
    if (const std::optional<Observation> parked =
            waits ? std::nullopt : observe_if_parked(operation)) {
      reply(*parked, 202);
      return;
    }
    exchange.wait_for(change->descriptor(), std::chrono::hours(1));
    change->clear();
  }
  reply(observe_now(operation));
}

std::optional<Observation> Call::observe_if_parked(const LiveOperation& operation) const {
  if (!operation.progress().approval_id) {
    return std::nullopt;
  }
  // It may have been approved just now.
  Observation observation = observe_now(operation);
  return observation.state == OperationState::awaiting_approval
             ? std::optional(std::move(observation))
             : std::nullopt;
}

Observation Call::observe_now(const LiveOperation& operation) const {
  if (operation.progress().finished) {
    return observe(as_seen_by(caller, *operation.wait()));
  }
  return observe(backend.records.operation(caller, operation.operation_id()));
}

}  // namespace provost::rest
