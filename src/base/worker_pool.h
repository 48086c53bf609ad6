// Threads for blocking work. A job never waits for another: the pool grows when every thread is
// busy, and shrinks again when they idle. Callers bound how many jobs they start.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace provost {

class WorkerPool {
 public:
  WorkerPool() = default;
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  // Waits for every job.
  ~WorkerPool();

  // An exception that leaves the job is logged.
  void start(std::function<void()> job);

  // Returns when no job is running or waiting.
  void wait_until_idle();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable thread_done_;
  std::deque<std::function<void()>> jobs_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace provost
