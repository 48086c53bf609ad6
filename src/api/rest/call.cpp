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
  if (operation.progress().approval_id && !query.flag("wait_for_approval")) {
    // It may have been approved just now.
    if (const Observation parked = observe_now(operation);
        parked.state == OperationState::awaiting_approval) {
      reply(parked, 202);
      return;
    }
  }
  await_end(operation);
  reply(observe_now(operation));
}

Observation Call::observe_now(const LiveOperation& operation) const {
  if (operation.progress().finished) {
    return observe(as_seen_by(caller, *operation.wait()));
  }
  return observe(backend.records.operation(caller, operation.operation_id()));
}

}  // namespace provost::rest
