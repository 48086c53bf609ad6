#include "store/log_syncs.h"

#include <utility>

#include "base/error.h"

namespace provost {

void LogSyncs::promise_next() {
  const std::scoped_lock lock(mutex_);
  promised_ = written_ + 1;
}

std::uint64_t LogSyncs::count_commit(bool has_written) {
  const std::scoped_lock lock(mutex_);
  if (!has_written && synced_ == written_) {
    ++synced_;
  }
  if (std::exchange(is_commit_awaited_, false)) {
    changed_.notify_all();
  }
  return ++written_;
}

void LogSyncs::wait_for(std::uint64_t commit) {
  std::unique_lock lock(mutex_);
  wait(lock, commit);
}

void LogSyncs::wait_for_written() {
  std::unique_lock lock(mutex_);
  wait(lock, written_);
}

void LogSyncs::wait_for_promised() {
  std::unique_lock lock(mutex_);
  wait(lock, promised_);
}

void LogSyncs::require_sound() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) {
    throw Error(*failure_);
  }
}

void LogSyncs::wait(std::unique_lock<std::mutex>& lock, std::uint64_t commit) {
  while (synced_ < commit) {
    if (failure_) {
      throw Error(*failure_);
    }
    if (is_syncing_ || written_ < commit) {
      is_commit_awaited_ = is_commit_awaited_ || !is_syncing_;
      changed_.wait(lock);
      continue;
    }
    const std::uint64_t covered = written_;
    is_syncing_ = true;
    lock.unlock();
    std::optional<std::string> failure;
    try {
      sync_();
    } catch (const std::exception& error) {
      failure = std::string(error.what()) +
                "; its last changes may not be on disk, so check the disk and restart the daemon";
    }
    lock.lock();
    is_syncing_ = false;
    synced_ = failure ? synced_ : covered;
    failure_ = std::move(failure);
    changed_.notify_all();
  }
}

}  // namespace provost
