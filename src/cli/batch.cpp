#include "cli/batch.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "cli/exit_code.h"
#include "cli/reply.h"
#include "cli/rollout.h"

namespace provost::cli {
namespace {

constexpr int progress_interval_ms = 2000;

// From now on these signals only make the result readable, in this thread and those that it starts.
Descriptor catch_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(check_call(signalfd(-1, &signals, SFD_CLOEXEC), "watch for interrupts"));
}

class Batch {
 public:
  Batch(BatchFile& file, const BatchOptions& options) : file_(file), options_(options) {}

  int run() {
    const Descriptor interrupts = catch_interrupts();
    workers_ = std::min(options_.parallel, file_.size());
    std::vector<std::jthread> threads(workers_);
    for (std::jthread& thread : threads) {
      thread = std::jthread([this] { work(); });
    }
    std::array<pollfd, 2> watched{{{done_.descriptor(), POLLIN, 0}, {interrupts.get(), POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), progress_interval_ms) <= 0) {
      tell_progress();
    }
    const std::scoped_lock lock(mutex_);
    close_output();
    if (workers_ == 0) {
      return exit_code();
    }
    signalfd_siginfo signal{};
    read_some(interrupts.get(), {reinterpret_cast<char*>(&signal), sizeof signal});
    remark("interrupted; " + std::to_string(started_ - finished_) +
           " may still be running. The same command goes on from here, and runs nothing twice");
    // The workers are waiting for replies that nobody will read.
    _exit(128 + static_cast<int>(signal.ssi_signo));
  }

 private:
  void work() {
    try {
      while (const std::optional<BatchLine> line = take_line()) {
        record(roll_out(*line, options_.retry_faults, options_.waits_for_approval));
      }
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      failure_ = failure_.value_or(error.what());
    }
    const std::scoped_lock lock(mutex_);
    if (--workers_ == 0) {
      done_.wake();
    }
  }

  std::optional<BatchLine> take_line() {
    const std::scoped_lock lock(mutex_);
    std::optional<BatchLine> line = failure_ ? std::nullopt : file_.next();
    started_ += line ? 1 : 0;
    return line;
  }

  // The array has an element on each line, so that it can be read as it grows.
  void record(const Rollout& rollout) {
    const std::string text = options_.as_json
                                 ? to_json_text(rollout)
                                 : join(std::array{rollout.observation.operation_id,
                                                   std::string(name_of(rollout.outcome)),
                                                   printable(rollout.observation.summary)},
                                        "\t");
    const std::scoped_lock lock(mutex_);
    print((options_.as_json ? (finished_ == 0 ? "[" : ",") : "") + text + "\n");
    ++finished_;
    ++counts_.at(static_cast<std::size_t>(rollout.outcome));
    known_before_ += rollout.known_before ? 1 : 0;
  }

  std::uint64_t count(RolloutOutcome outcome) const {
    return counts_.at(static_cast<std::size_t>(outcome));
  }

  std::string tally() const {
    std::string text = std::to_string(finished_) + " of " + std::to_string(file_.size()) +
                       " done: " + std::to_string(count(RolloutOutcome::verified)) + " verified, " +
                       std::to_string(count(RolloutOutcome::failed)) + " failed, " +
                       count_of(count(RolloutOutcome::fault), "platform fault");
    for (const RolloutOutcome outcome :
         {RolloutOutcome::succeeded, RolloutOutcome::cancelled, RolloutOutcome::denied,
          RolloutOutcome::refused, RolloutOutcome::awaiting_approval}) {
      if (count(outcome) > 0) {
        text.append(", ")
            .append(std::to_string(count(outcome)))
            .append(" ")
            .append(name_of(outcome));
      }
    }
    return known_before_ == 0 ? text : text + "; " + std::to_string(known_before_) + " sent before";
  }

  void tell_progress() {
    const std::scoped_lock lock(mutex_);
    std::string line = tally() + "; " + std::to_string(started_ - finished_) + " running";
    if (line != last_progress_) {
      remark(line);
      last_progress_ = std::move(line);
    }
  }

  void close_output() const {
    try {
      print(options_.as_json ? (finished_ == 0 ? "[]\n" : "]\n") : "");
    } catch (const Error& error) {
      remark(error.what());
    }
    remark(tally());
    if (failure_) {
      remark("stopped early: " + *failure_ + "\nthe same command goes on from here");
    }
  }

  int exit_code() const {
    if (failure_ || count(RolloutOutcome::refused) > 0) {
      return exit_could_not;
    }
    if (count(RolloutOutcome::fault) + count(RolloutOutcome::cancelled) > 0) {
      return exit_cannot_tell;
    }
    if (count(RolloutOutcome::awaiting_approval) > 0) {
      return exit_awaiting_approval;
    }
    if (count(RolloutOutcome::denied) > 0) {
      return exit_denied;
    }
    return count(RolloutOutcome::failed) > 0 ? exit_check_failed : 0;
  }

  BatchFile& file_;
  const BatchOptions& options_;
  Wakeup done_;

  std::mutex mutex_;
  std::uint64_t workers_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t known_before_ = 0;
  std::array<std::uint64_t, names_of(RolloutOutcome{}).size()> counts_{};
  std::optional<std::string> failure_;
  std::string last_progress_;
};

}  // namespace

int run_batch(BatchFile& file, const BatchOptions& options) {
  return Batch(file, options).run();
}

}  // namespace provost::cli
