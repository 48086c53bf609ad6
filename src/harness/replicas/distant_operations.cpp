#include "harness/replicas/distant_operations.h"

#include "contract/living_environment.h"
#include "harness/services.h"
#include "harness/stored_output.h"

namespace provost {

std::shared_ptr<LiveOperation> DistantOperations::watch(const Operation& operation) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    throw Detached();
  }
  std::shared_ptr<Watched>& watched = watched_[{operation.caller.tenant, operation.operation_id}];
  if (!watched) {
    watched = std::make_shared<Watched>(
        Watched{std::make_shared<LiveOperation>(operation.operation_id, operation.run_id),
                operation.state});
    if (operation.state == OperationState::awaiting_approval) {
      watched->live->await_approval(operation.approval_id);
    }
  }
  return watched->live;
}

void DistantOperations::look() {
  std::unique_lock lock(mutex_);
  const std::map<Key, std::shared_ptr<Watched>> all = watched_;
  lock.unlock();
  for (const auto& [key, watched] : all) {
    const bool goes_on = look_at(key, *watched);
    const std::scoped_lock again(mutex_);
    if (!goes_on || watched->live.use_count() == 1) {
      watched_.erase(key);
    }
  }
}

bool DistantOperations::look_at(const Key& key, Watched& watched) {
  const auto& [tenant, id] = key;
  LiveOperation& live = *watched.live;
  if (live.interrupts().cancelled() && !watched.is_cancel_sent) {
    const std::optional<Replica> holder = services_.replicas.holder_of_operation(tenant, id);
    services_.assignments.tell(holder ? holder->replica_id : services_.replicas.own_id(),
                               {Duty::cancel_operation, tenant, id});
    watched.is_cancel_sent = true;
  }
  if (services_.ledger.find_state(tenant, id) == watched.state) {
    return true;
  }
  Operation operation = services_.ledger.find(tenant, id).value();
  watched.state = operation.state;
  live.await_approval(std::nullopt);
  if (is_in_flight(operation.state)) {
    return true;
  }
  announce_stored_output(live, operation, services_.blobs);
  live.finish(std::make_shared<const Operation>(std::move(operation)));
  return false;
}

void DistantOperations::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  for (const auto& [key, watched] : std::exchange(watched_, {})) {
    watched->live->fail(std::make_exception_ptr(Detached()));
  }
}

}  // namespace provost
