// Lets commits that are written at about the same time share one sync of the write-ahead log.
// Whoever finds no sync under way makes one at once, for all that is written by then. Safe to use
// from many threads.
//
// After a failed sync nobody can tell what is on disk, and a later one may succeed without having
// written it. So from then on every wait throws.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

namespace provost {

class LogSyncs {
 public:
  explicit LogSyncs(std::function<void()> sync) : sync_(std::move(sync)) {}

  // The one writer calls these around each commit, and the first only for a synced one.
  void promise_next();
  // `has_written` is false only if the log is known to be as before. Returns the commit's number.
  std::uint64_t count_commit(bool has_written);

  // These return once the commits are on disk: those up to that number; all so far; all up to the
  // last synced one that a reader can have seen.
  void wait_for(std::uint64_t commit);
  void wait_for_written();
  void wait_for_promised();

  void require_sound() const;

 private:
  void wait(std::unique_lock<std::mutex>& lock, std::uint64_t commit);

  const std::function<void()> sync_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t written_ = 1;  // an earlier process may have left commits that are not on disk
  std::uint64_t promised_ = 0;
  std::uint64_t synced_ = 0;
  bool is_syncing_ = false;
  bool is_commit_awaited_ = false;
  std::optional<std::string> failure_;
};

}  // namespace provost
