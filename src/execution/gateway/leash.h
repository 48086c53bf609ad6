// What every wait and every transfer of a connection obeys: the end of its command's grants, and
// the limits on bandwidth and bytes.
//
// A connection has a thread of its own and non-blocking sockets, and sleeps only in Leash::wait().
#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/units.h"
#include "control/policy/destination_rules.h"

namespace provost {

using Instant = std::chrono::steady_clock::time_point;

inline constexpr std::size_t most_held_bytes = 512 * mebibyte;

inline Instant instant_in(Duration duration) {
  return std::chrono::steady_clock::now() + duration;
}

// Ends a connection that policy does not allow, or no longer does.
class Denied : public Error {
 public:
  explicit Denied(NetworkRuling denial)
      : Error(ErrorKind::forbidden, denial.reason), ruling(std::move(denial)) {}

  NetworkRuling ruling;
};

// Ends a connection for a reason that needs no record: its grants ended, or its client left.
class Ended : public Error {
 public:
  Ended() : Error("the connection has ended") {}
};

// Shared by the connections of one session. Safe to use from many threads.
class Allowance {
 public:
  // `spent` counts the bytes that crossed under a limit on bytes. Sessions may share it.
  explicit Allowance(const NetworkPolicy& limits,
                     std::shared_ptr<std::atomic<std::uint64_t>> spent = nullptr);

  // Each connection is reviewed before it moves another byte.
  void renew(const NetworkPolicy& limits);
  // The same whenever this count grows. Call it before the first Leash is made.
  void review_at(const std::atomic<std::uint64_t>& changes) { changes_ = &changes; }

  void expire_at(Instant deadline) { deadline_ = deadline; }
  // The command is gone. Connections pass on what it sent, and end without waiting for replies.
  void wind_down();
  void revoke();

  bool is_winding_down() const { return is_winding_down_; }
  bool is_over() const { return is_revoked_ || instant_in({}) >= deadline_.load(); }

 private:
  friend class Leash;

  std::uint64_t renewals() const {
    return renewals_ + (changes_ == nullptr ? 0 : changes_->load());
  }

  // Call it with the mutex held. Nothing without a limit.
  std::optional<std::uint64_t> bytes_left() const;

  std::atomic<Instant> deadline_ = Instant::max();
  std::atomic<bool> is_winding_down_ = false;
  std::atomic<bool> is_revoked_ = false;
  std::atomic<std::size_t> held_ = 0;
  std::atomic<std::uint64_t> renewals_ = 0;
  const std::atomic<std::uint64_t>* changes_ = nullptr;
  Wakeup winding_down_;
  Wakeup revoked_;

  std::mutex mutex_;
  std::optional<std::uint64_t> bytes_per_second_;
  std::optional<std::uint64_t> max_bytes_;
  std::shared_ptr<std::atomic<std::uint64_t>> spent_;
  Instant next_turn_;
};

// One connection's. Its methods throw Ended once the allowance is over.
class Leash {
 public:
  // `review` is called about once a second, and throws to end the connection.
  explicit Leash(Allowance& allowance, std::function<void()> review = {})
      : allowance_(allowance), review_(std::move(review)) {}
  Leash(const Leash&) = delete;
  Leash& operator=(const Leash&) = delete;
  ~Leash() { allowance_.held_ -= held_; }

  // How much the connection has in memory now. Throws Denied if that takes the command's
  // connections together over `most_held_bytes`.
  void hold(std::size_t bytes);
  // Whether the limit on bytes has been used up.
  bool is_spent() const;

  bool is_winding_down() const { return allowance_.is_winding_down(); }
  void check();

  // Waits for at most two descriptors. May return early; false only once `until` has passed.
  bool wait(std::span<pollfd> watched, Instant until = Instant::max());
  // Until the descriptor is ready. False if `until` came first.
  bool wait_for(int descriptor, short events, Instant until);

  // Calls `move` with the most bytes that may now cross to or from the server, and returns what it
  // does: how many did, or a negative number with errno set. Throws Denied beyond the byte limit.
  ssize_t meter(std::size_t wanted, const std::function<ssize_t(std::size_t)>& move);

 private:
  Allowance& allowance_;
  std::function<void()> review_;
  Instant next_review_ = instant_in(std::chrono::seconds(1));
  std::uint64_t seen_renewals_ = allowance_.renewals();
  std::size_t held_ = 0;
  bool has_seen_wind_down_ = false;
};

}  // namespace provost
