#include "base/tls/pump_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace provost::tls {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration review_interval = std::chrono::milliseconds(500);

// A thread starts with its maker's mask. This one must take no signal that the program waits for,
// nor the SIGPIPE that OpenSSL's writes can raise.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier_);
  }
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
  ~AllSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_{};
};

}  // namespace

PumpLoop::PumpLoop(PumpLimits limits)
    : limits_(limits),
      poller_(check_call(epoll_create1(EPOLL_CLOEXEC), "watch TLS connections")),
      scratch_(64 * kibibyte) {
  watch(0, arrival_.descriptor(), false);
  const AllSignalsBlocked blocked;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

PumpLoop::~PumpLoop() {
  thread_.request_stop();
  arrival_.wake();
}

void PumpLoop::add(std::unique_ptr<Pump> pump) {
  const std::scoped_lock lock(arrivals_mutex_);
  // Under a flood, the kernel's queue of connections is no longer in front of this one.
  if (arrivals_.size() >= limits_.connections) {
    pump->give_up("too many connections are waiting");
    return;
  }
  arrivals_.push_back(std::move(pump));
  arrival_.wake();
}

void PumpLoop::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    turn(pumps_.empty() ? std::chrono::hours(1) : review_interval);
  }
  const Clock::time_point deadline = Clock::now() + limits_.stop_patience;
  const auto owes_bytes = [](const auto& entry) { return entry.second->has_unsent_bytes(); };
  turn(Duration::zero());
  while ((!ready_.empty() || std::ranges::any_of(pumps_, owes_bytes)) && Clock::now() < deadline) {
    turn(Duration(10));
  }
  while (!pumps_.empty()) {
    drop(pumps_.begin()->first, "the program is ending");
  }
}

void PumpLoop::turn(Duration longest_wait) {
  std::array<epoll_event, 256> events{};
  const int count = epoll_wait(poller_.get(), events.data(), events.size(),
                               ready_.empty() ? static_cast<int>(longest_wait.count()) : 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const Number number = event.data.u64 / 2;
    if (const auto found = pumps_.find(number); found != pumps_.end()) {
      Pump& pump = *found->second;
      if ((event.events & (EPOLLHUP | EPOLLERR)) != 0) {
        pump.note_hang_up(event.data.u64 % 2 == 1 ? pump.plain() : pump.network());
      }
      ready_.insert(number);
    }
  }
  for (const Number number : std::exchange(ready_, {})) {
    advance(number);
  }
  take_arrivals();
  drop_overdue();
}

void PumpLoop::take_arrivals() {
  std::vector<std::unique_ptr<Pump>> arrived;
  {
    const std::scoped_lock lock(arrivals_mutex_);
    arrival_.clear();
    arrived.swap(arrivals_);
  }
  for (std::unique_ptr<Pump>& pump : arrived) {
    if (handshakes_.size() >= limits_.handshakes) {
      drop(handshakes_.begin()->first, "too many handshakes are under way");
    }
    const Number number = ++last_number_;
    const int network = pump->network();
    pumps_[number] = std::move(pump);
    handshakes_[number] = Clock::now() + limits_.handshake_patience;
    try {
      if (pumps_.size() > limits_.connections) {
        throw Error("too many connections are open");
      }
      watch(number, network, false);
    } catch (const Error& error) {
      drop(number, error.what());
    }
  }
}

void PumpLoop::watch(Number number, int descriptor, bool is_plain) const {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET,
                    .data = {.u64 = (number * 2) + (is_plain ? 1 : 0)}};
  check_call(epoll_ctl(poller_.get(), EPOLL_CTL_ADD, descriptor, &event), "watch a connection");
}

void PumpLoop::advance(Number number) {
  const auto found = pumps_.find(number);
  if (found == pumps_.end()) {
    return;
  }
  Pump& pump = *found->second;
  try {
    const Pump::Progress progress = pump.advance(scratch_);
    if (pump.plain() >= 0 && handshakes_.erase(number) > 0) {
      watch(number, pump.plain(), true);
    }
    if (progress == Pump::Progress::over) {
      drop(number, "it closed the connection");
    } else if (progress == Pump::Progress::has_more) {
      ready_.insert(number);
    }
  } catch (const std::exception& error) {
    drop(number, error.what());
  }
}

void PumpLoop::drop(Number number, const std::string& reason) {
  handshakes_.erase(number);
  pumps_.extract(number).mapped()->give_up(reason);
}

void PumpLoop::drop_overdue() {
  const Clock::time_point time = Clock::now();
  while (!handshakes_.empty() && handshakes_.begin()->second <= time) {
    drop(handshakes_.begin()->first,
         "the handshake took longer than " + format_duration(limits_.handshake_patience));
  }
  if (time >= next_review_) {
    next_review_ = time + review_interval;
    std::erase_if(pumps_, [&](const auto& entry) {
      return entry.second->is_orphaned() &&
             entry.second->moved_at() + limits_.write_patience < time;
    });
  }
}

}  // namespace provost::tls
