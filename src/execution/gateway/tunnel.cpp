#include <fcntl.h>

#include <array>

#include "base/units.h"
#include "execution/gateway/pump.h"

namespace provost {
namespace {

constexpr int pipe_size = 256 * kibibyte;

// One direction.
class Flow {
 public:
  Flow(SocketWire& from, SocketWire& to) : from_(from), to_(to), first_(from.take_put_back()) {}

  // False if it has to wait.
  bool step() {
    try {
      if (is_done_) {
        return false;
      }
      return is_holding() ? pass_on() : take_in();
    } catch (const WireBroken&) {
      // The other direction may still hold the reason, as a server's last words do.
      is_done_ = is_broken_ = true;
      return true;
    }
  }

  short events_of_source() const { return is_done_ || is_holding() ? 0 : POLLIN; }
  short events_of_sink() const { return !is_done_ && is_holding() ? POLLOUT : 0; }
  bool is_done() const { return is_done_; }
  bool is_broken() const { return is_broken_; }

 private:
  bool is_holding() const { return held_ > 0 || !first_.empty(); }

  bool take_in() {
    std::optional<std::size_t> count = from_.receive_into(pipe_.write_end.get(), pipe_size);
    held_ = count.value_or(0);
    if (held_ == 0 && from_.is_at_urgent_mark()) {
      first_.resize(4 * kibibyte);
      count = from_.receive(first_);
      first_.resize(count.value_or(0));
    }
    if (count == 0U) {
      to_.end_sending();
      is_done_ = true;
    }
    // A user's pipes have a budget together, so only a connection that is busy gets a large one.
    if (held_ >= 32 * kibibyte && !std::exchange(is_enlarged_, true)) {
      fcntl(pipe_.write_end.get(), F_SETPIPE_SZ, pipe_size);
    }
    return count.has_value();
  }

  bool pass_on() {
    if (!first_.empty()) {
      const std::size_t count = to_.send(first_);
      first_.erase(0, count);
      return count > 0;
    }
    const std::size_t count = to_.send_from(pipe_.read_end.get(), held_);
    held_ -= count;
    return count > 0;
  }

  SocketWire& from_;
  SocketWire& to_;
  std::string first_;
  Pipe pipe_ = make_pipe();
  std::size_t held_ = 0;
  bool is_enlarged_ = false;
  bool is_done_ = false;
  bool is_broken_ = false;
};

pollfd watch(const Wire& wire, const Flow& from_it, const Flow& to_it) {
  const auto events = static_cast<short>(from_it.events_of_source() | to_it.events_of_sink());
  return {events == 0 ? -1 : wire.descriptor(), events};
}

}  // namespace

bool tunnel(SocketWire& client, SocketWire& server, Leash& leash) {
  Flow up(client, server);
  Flow down(server, client);
  while (true) {
    // A bounded turn for each, so that a flood in one direction does not stall the other.
    for (Flow* flow : {&up, &down}) {
      for (int turn = 0; turn < 16 && flow->step();) {
        ++turn;
      }
    }
    const bool is_broken = up.is_broken() || down.is_broken();
    if (up.is_done() && (down.is_done() || leash.is_winding_down())) {
      return !is_broken;
    }
    if (is_broken && up.events_of_sink() == 0 && down.events_of_sink() == 0) {
      return false;
    }
    std::array watched{watch(client, up, down), watch(server, down, up)};
    // A client that has closed looks like one that only stopped sending, until a keep-alive fails.
    watched[0].fd = up.is_done() ? client.descriptor() : watched[0].fd;
    leash.wait(watched);
    if (up.is_done() && (watched[0].revents & (POLLERR | POLLHUP)) != 0) {
      return false;
    }
  }
}

}  // namespace provost
