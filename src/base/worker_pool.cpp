#include "base/worker_pool.h"

#include <thread>

#include "base/log.h"

namespace provost {
namespace {

constexpr std::chrono::seconds idle_life(60);

void run_job(const std::function<void()>& job) {
  try {
    job();
  } catch (const std::exception& error) {
    log_line(std::string("a background job failed: ") + error.what());
  }
}

}  // namespace

WorkerPool::~WorkerPool() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  work_arrived_.notify_all();
  thread_done_.wait(lock, [&] { return threads_ == 0; });
}

void WorkerPool::start(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (idle_ <= jobs_.size()) {
    std::thread([this] { work(); }).detach();
    ++threads_;
  }
  jobs_.push_back(std::move(job));
  lock.unlock();
  work_arrived_.notify_one();
}

void WorkerPool::wait_until_idle() {
  std::unique_lock lock(mutex_);
  thread_done_.wait(lock, [&] { return jobs_.empty() && idle_ == threads_; });
}

void WorkerPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    thread_done_.notify_all();
    work_arrived_.wait_for(lock, idle_life, [&] { return closing_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) {
      break;
    }
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    run_job(job);
    job = nullptr;
    lock.lock();
  }
  --threads_;
  thread_done_.notify_all();
}

}  // namespace provost
