// What a command sends outward: lookups, which are answered here, and connections, which are handed
// to the daemon or refused.
//
// A connection is accepted only when those before it have left. So a flood waits in the kernel's
// queue, which is bounded and counts toward the sandbox's memory, and each turn's work is small.
#pragma once

#include <poll.h>

#include <chrono>
#include <deque>
#include <map>
#include <span>
#include <string>

#include "contract/guest_protocol.h"
#include "execution/providers/local/containment/capture.h"
#include "guest/made_up_addresses.h"

namespace provost {

class Outbound {
 public:
  static constexpr std::size_t socket_count = 4;

  // Either may be without sockets. Frames that hand nothing over are appended to `outbox`.
  Outbound(Capture capture, Descriptor ssh_agent, std::string& outbox);

  // Whether connections are handed over, or refused.
  void set_network(bool is_on);
  // Before a command starts, so that its refusals are reported whatever came before.
  void renew_reports();

  // When a turn is due although no socket is ready.
  std::chrono::steady_clock::time_point next_step() const;
  void watch(std::span<pollfd, socket_count> sockets) const;
  void serve(std::span<const pollfd, socket_count> sockets);

  bool has_handover() const { return !handovers_.empty(); }
  // Sends what the stream has room for. No other frame may be half sent.
  void hand_over(int daemon);
  // Queues a connection to a server inside. Returns the error if it is refused at once, else 0.
  int hand_over_port(std::uint32_t channel, const InsidePort& request);
  void lose_daemon();

  void note_refusals();
  // For when all processes have gone. True once all that they tried is passed on.
  bool drain();
  // How often a process has tried to connect without a network.
  std::uint64_t count_refusals() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Handover {
    std::string frame;
    Descriptor socket;
  };

  void answer_lookups();
  // Without the kernel's resets to watch, that is the only way to learn where a client wanted to
  // go.
  bool accepts_to_refuse() const { return capture_.connections && !capture_.refusals; }
  bool note_refusal();
  void report_refusal(const Destination& destination);
  std::optional<Destination> destination_of(const Descriptor& socket);
  Descriptor accept_from(const Descriptor& listener);
  bool take_connection();
  bool take_agent_client();

  Capture capture_;
  Descriptor ssh_agent_;
  std::string& outbox_;
  MadeUpAddresses addresses_;
  std::deque<Handover> handovers_;
  Clock::time_point accept_again_at_;

  bool is_listening_ = false;
  std::uint64_t refusals_ = 0;
  std::size_t refusals_reported_ = 0;
  std::map<std::pair<std::string, std::uint16_t>, int> reports_by_destination_;
};

}  // namespace provost
