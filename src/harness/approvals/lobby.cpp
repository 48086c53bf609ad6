#include "harness/approvals/lobby.h"

#include <utility>

#include "base/error.h"

namespace provost {
namespace {

Error daemon_is_stopping() {
  return {ErrorKind::unavailable,
          "the daemon is stopping; the operation has not run, and its "
          "approval can be looked up under the next daemon"};
}

}  // namespace

std::shared_ptr<LiveOperation> Lobby::join(const Operation& operation,
                                           std::optional<SubmitOptions> options) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    throw daemon_is_stopping();
  }
  Seat& seat = seats_[{operation.caller.tenant, operation.operation_id}];
  std::shared_ptr<LiveOperation> live = seat.live.lock();
  if (!live) {
    seat.live = live = std::make_shared<LiveOperation>(operation.operation_id, operation.run_id);
    live->await_approval(operation.approval_id);
  }
  if (options) {
    seat.kept = live;
    seat.options = std::move(options);
  }
  return live;
}

std::optional<SubmitOptions> Lobby::options_of(const Operation& operation) const {
  const std::scoped_lock lock(mutex_);
  const auto seat = seats_.find({operation.caller.tenant, operation.operation_id});
  return seat == seats_.end() ? std::nullopt : seat->second.options;
}

// A seat may hold the last reference to a task's sandbox, which must not end under the lock.
void Lobby::leave(const Operation& operation) {
  std::unique_lock lock(mutex_);
  const auto seat = seats_.extract({operation.caller.tenant, operation.operation_id});
  lock.unlock();
}

void Lobby::send_away(const std::string& tenant, const std::string& operation_id) {
  std::unique_lock lock(mutex_);
  const auto seat = seats_.extract({tenant, operation_id});
  lock.unlock();
  if (const auto live = seat ? seat.mapped().live.lock() : nullptr) {
    live->fail(std::make_exception_ptr(
        Error(ErrorKind::unavailable,
              "the operation " + operation_id + " goes on at another replica; ask for it again")));
  }
}

void Lobby::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  const auto seats = std::exchange(seats_, {});
  lock.unlock();
  for (const auto& [key, seat] : seats) {
    if (const auto live = seat.live.lock(); live && live->progress().approval_id) {
      live->fail(std::make_exception_ptr(daemon_is_stopping()));
    }
  }
}

}  // namespace provost
