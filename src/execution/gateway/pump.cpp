#include "execution/gateway/pump.h"

#include <array>
#include <memory>

#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t block_size = 128 * kibibyte;
// With this much unsent, whatever would add to it is left unread.
constexpr std::size_t fullest_outbox = 128 * kibibyte;
// A relay also answers a side itself, so that side must take its answers before it is heard again.
constexpr std::size_t fullest_own_outbox = 2 * mebibyte;

struct Side {
  Wire* wire = nullptr;
  std::string& outbox;
  const bool& is_outbox_closed;
  bool may_have_bytes = true;
  bool has_ended = false;  // it sends no more
  bool is_told = false;    // it knows that it gets no more
  bool is_deaf = false;    // it takes no more

  bool has_unsent() const {
    return wire != nullptr && !is_deaf && (!outbox.empty() || wire->has_unsent());
  }

  void send() {
    try {
      if (wire != nullptr) {
        outbox.erase(0, is_deaf || is_told ? outbox.size() : wire->send(outbox));
      }
    } catch (const WireBroken&) {
      // What it said before it stopped listening is still to be read.
      is_deaf = true;
      outbox.clear();
    }
  }

  void tell_end() {
    if (wire != nullptr && is_outbox_closed && !is_told && !is_deaf && !has_unsent()) {
      wire->end_sending();
      is_told = !wire->has_unsent();
    }
  }

  pollfd watch(bool wants_bytes) const {
    const auto events =
        static_cast<short>((wants_bytes ? POLLIN : 0) | (has_unsent() ? POLLOUT : 0));
    return {events == 0 ? -1 : wire->descriptor(), events};
  }
};

class Pump {
 public:
  Pump(Wire& client, Relay& relay, Wire* server, Leash& leash)
      : relay_(relay),
        leash_(leash),
        client_{&client, relay.to_client, relay.is_done_with_client},
        server_{server, relay.to_server, relay.is_done_with_server} {}

  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump() { relay_.hurry_to_client = nullptr; }

  bool run(const std::function<Wire&()>& dial) {
    relay_.hurry_to_client = [this] { client_.send(); };
    while (true) {
      leash_.check();
      read_client();
      if (server_.wire == nullptr && !server_.outbox.empty()) {
        server_.wire = &dial();
      }
      server_.send();
      read_server();
      client_.send();
      // HTTP/2 answers what the server sent, and frees what a refusal held up.
      server_.send();
      leash_.hold(relay_.held_bytes() + client_.outbox.size() + server_.outbox.size());
      if (is_broken()) {
        return false;
      }
      try {
        server_.tell_end();
        tell_client();
      } catch (const WireBroken&) {
        return false;
      }
      if (is_finished()) {
        return true;
      }
      wait();
    }
  }

 private:
  bool wants_client() const {
    return !client_.has_ended && relay_.wants_client_bytes() &&
           server_.outbox.size() < fullest_outbox && client_.outbox.size() < fullest_own_outbox;
  }

  bool wants_server() const {
    return server_.wire != nullptr && !server_.has_ended &&
           client_.outbox.size() < fullest_outbox && server_.outbox.size() < fullest_own_outbox;
  }

  std::optional<std::string_view> read(Side& side) {
    const std::optional<std::size_t> count = side.wire->receive(*buffer_);
    side.may_have_bytes = count.has_value();
    side.has_ended = count == 0U;
    return count ? std::optional(std::string_view(buffer_->data(), *count)) : std::nullopt;
  }

  void read_client() {
    try {
      const auto bytes = client_.may_have_bytes && wants_client() ? read(client_) : std::nullopt;
      if (bytes) {
        bytes->empty() ? relay_.client_ended() : relay_.from_client(*bytes);
      }
    } catch (const WireBroken&) {
      client_.has_ended = is_client_gone_ = true;
    }
  }

  void read_server() {
    try {
      const auto bytes = server_.may_have_bytes && wants_server() ? read(server_) : std::nullopt;
      if (bytes) {
        bytes->empty() ? relay_.server_ended() : relay_.from_server(*bytes);
      }
    } catch (const WireBroken&) {
      server_.has_ended = server_.is_deaf = is_server_gone_ = true;
    }
  }

  void tell_client() {
    if (!relay_.is_broken) {
      client_.tell_end();
    }
  }

  // What one side sent before it broke is delivered first.
  bool is_broken() const {
    return ((is_client_gone_ || client_.is_deaf) && !server_.has_unsent()) ||
           ((is_server_gone_ || relay_.is_broken) && !client_.has_unsent());
  }

  bool is_finished() const {
    if (server_.has_unsent()) {
      return false;
    }
    return (relay_.is_done_with_server && client_.is_told) ||
           (client_.has_ended && leash_.is_winding_down());
  }

  void wait() {
    if ((client_.may_have_bytes && wants_client()) || (server_.may_have_bytes && wants_server())) {
      // A flood from one side must not leave the other unheard.
      if (++busy_turns_ % 8 == 0) {
        client_.may_have_bytes = server_.may_have_bytes = true;
      }
      return;
    }
    std::array watched{client_.watch(wants_client()), server_.watch(wants_server())};
    // A client that has closed looks like one that only stopped sending, until a keep-alive fails.
    const bool may_have_closed = client_.has_ended && !client_.is_told && !is_client_gone_;
    watched[0].fd = may_have_closed ? client_.wire->descriptor() : watched[0].fd;
    leash_.wait(watched);
    is_client_gone_ =
        is_client_gone_ || (may_have_closed && (watched[0].revents & (POLLERR | POLLHUP)) != 0);
    client_.may_have_bytes = client_.may_have_bytes || (watched[0].revents & ~POLLOUT) != 0;
    server_.may_have_bytes = server_.may_have_bytes || (watched[1].revents & ~POLLOUT) != 0;
  }

  Relay& relay_;
  Leash& leash_;
  Side client_;
  Side server_;
  bool is_client_gone_ = false;
  bool is_server_gone_ = false;
  unsigned busy_turns_ = 0;
  // Left uninitialised, so that a quiet connection touches few of its pages.
  std::unique_ptr<std::array<char, block_size>> buffer_ =
      std::make_unique_for_overwrite<std::array<char, block_size>>();
};

}  // namespace

bool pump(Wire& client, Relay& relay, Wire* server, Leash& leash,
          const std::function<Wire&()>& dial) {
  return Pump(client, relay, server, leash).run(dial);
}

}  // namespace provost
