#include "execution/gateway/leash.h"

#include <algorithm>
#include <array>
#include <utility>

namespace provost {

Allowance::Allowance(const NetworkPolicy& limits, std::shared_ptr<std::atomic<std::uint64_t>> spent)
    : bytes_per_second_(limits.bytes_per_second),
      max_bytes_(limits.max_bytes),
      spent_(spent ? std::move(spent) : std::make_shared<std::atomic<std::uint64_t>>(0)) {}

void Allowance::renew(const NetworkPolicy& limits) {
  const std::scoped_lock lock(mutex_);
  bytes_per_second_ = limits.bytes_per_second;
  max_bytes_ = limits.max_bytes;
  ++renewals_;
}

std::optional<std::uint64_t> Allowance::bytes_left() const {
  if (!max_bytes_) {
    return std::nullopt;
  }
  return *max_bytes_ - std::min(*max_bytes_, spent_->load());
}

void Allowance::wind_down() {
  is_winding_down_ = true;
  winding_down_.wake();
}

void Allowance::revoke() {
  is_revoked_ = true;
  revoked_.wake();
}

void Leash::hold(std::size_t bytes) {
  const std::size_t before = std::exchange(held_, bytes);
  const std::size_t total = bytes == before ? 0 : allowance_.held_ += bytes - before;
  if (bytes > before && total > most_held_bytes) {
    throw Denied({false, "builtin.buffer-limit",
                  "more than " + format_size(most_held_bytes) + " is waiting to be read"});
  }
}

bool Leash::is_spent() const {
  const std::scoped_lock lock(allowance_.mutex_);
  return allowance_.bytes_left() == 0U;
}

void Leash::check() {
  if (allowance_.is_over()) {
    throw Ended();
  }
  const std::uint64_t renewals = allowance_.renewals();
  if (std::exchange(seen_renewals_, renewals) != renewals || instant_in({}) >= next_review_) {
    next_review_ = instant_in(std::chrono::seconds(1));
    if (review_) {
      review_();
    }
  }
}

bool Leash::wait(std::span<pollfd> watched, Instant until) {
  check();
  std::array<pollfd, 4> all{};
  all[0] = {allowance_.revoked_.descriptor(), POLLIN};
  all[1] = {has_seen_wind_down_ ? -1 : allowance_.winding_down_.descriptor(), POLLIN};
  std::ranges::copy(watched, all.begin() + 2);
  const Instant wake_at = std::min({until, next_review_, allowance_.deadline_.load()});
  const auto left = std::max(std::chrono::ceil<Duration>(wake_at - instant_in({})), Duration());
  const int ready = poll(all.data(), 2 + watched.size(), static_cast<int>(left.count()));
  std::copy_n(all.begin() + 2, watched.size(), watched.begin());
  has_seen_wind_down_ = has_seen_wind_down_ || all[1].revents != 0;
  check();
  return ready > 0 || instant_in({}) < until;
}

bool Leash::wait_for(int descriptor, short events, Instant until) {
  std::array watched{pollfd{descriptor, events}};
  while (watched[0].revents == 0) {
    if (!wait(watched, until)) {
      return false;
    }
  }
  return true;
}

ssize_t Leash::meter(std::size_t wanted, const std::function<ssize_t(std::size_t)>& move) {
  check();
  std::unique_lock lock(allowance_.mutex_);
  const std::optional<std::uint64_t> rate = allowance_.bytes_per_second_;
  if (!rate && !allowance_.max_bytes_) {
    lock.unlock();
    return move(wanted);
  }
  for (Instant turn = allowance_.next_turn_; turn > instant_in({}); turn = allowance_.next_turn_) {
    lock.unlock();
    wait({}, turn);
    lock.lock();
  }
  const std::optional<std::uint64_t> left = allowance_.bytes_left();
  if (left == 0U) {
    throw Denied({false, "builtin.transfer-limit", "the limit on bytes transferred was reached",
                  "raise --max-transfer"});
  }
  // In slices of a twentieth of a second, so that connections take turns.
  const ssize_t moved = move(std::min({wanted, left.value_or(wanted), rate ? *rate / 20 : wanted}));
  if (moved <= 0) {
    return moved;
  }
  if (left) {
    *allowance_.spent_ += moved;
  }
  if (rate) {
    // A little credit makes up for waking late.
    allowance_.next_turn_ = std::max(allowance_.next_turn_, instant_in(Duration(-10))) +
                            std::chrono::nanoseconds(moved * 1'000'000'000ULL / *rate);
  }
  return moved;
}

}  // namespace provost
