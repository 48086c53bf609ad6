#include "insight/trial/patience.h"

#include <algorithm>
#include <array>
#include <thread>

#include "base/units.h"

namespace provost::trial {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP};

}  // namespace

DeferredSignals::DeferredSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t deferred;
  sigemptyset(&deferred);
  for (const int number : ending_signals) {
    // One that is ignored, as under nohup, would become pending if it were blocked.
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) {
      sigaddset(&deferred, number);
    }
  }
  pthread_sigmask(SIG_BLOCK, &deferred, &before_);
}

DeferredSignals::~DeferredSignals() {
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

bool is_interrupted() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(ending_signals,
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

bool becomes_true(const std::function<bool()>& condition, Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Duration pause(5); !condition(); pause = std::min(pause * 2, Duration(100))) {
    if (is_interrupted()) {
      throw Interrupted();
    }
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void wait_until(std::string_view what, const std::function<bool()>& condition, Duration patience) {
  if (!becomes_true(condition, patience)) {
    throw Error("gave up waiting for " + std::string(what) + " after " + format_duration(patience));
  }
}

}  // namespace provost::trial
