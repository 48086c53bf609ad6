// One command's traffic with its guest, on the thread that runs it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "execution/providers/guest_stream.h"

namespace provost {

class CommandExchange {
 public:
  using Send = std::function<void(std::string_view frame)>;

  CommandExchange(const Command& command, const CommandLinks& links, std::uint32_t channel,
                  Send send);

  std::string start_frame(bool has_network, std::size_t cgroup_files) const;

  // Signals, a new size, a cancel and input. A cancel first revokes `egress`, unless that is null.
  void send_what_is_pending(Egress* egress);
  // For a guest that keeps output within a window.
  void confirm_output();

  // Until there is more to send, or the deadline. True if `descriptor` has become readable.
  bool wait_for(int descriptor) const;
  bool is_overdue() const { return Clock::now() >= deadline_; }
  // Throws GuestLost if it is overdue.
  void check_deadline() const;
  // Its timeout has stood still for an unknown time.
  void renew_deadline();

  // Returns the end, once that has come.
  std::optional<CommandEnd> handle(const Frame& frame);

 private:
  using Clock = std::chrono::steady_clock;

  void send(GuestFrame type, std::string_view payload = {}) const;
  void pass_interrupts(Interrupts& interrupts, Egress* egress);
  void pass_output(Stream stream, std::string_view bytes);

  const Command& command_;
  const CommandLinks& links_;
  std::uint32_t channel_;
  Send send_;
  OutputOffsets taken_;
  std::uint64_t unconfirmed_output_ = 0;
  std::size_t unacknowledged_input_ = 0;
  bool input_open_;
  bool cancel_sent_ = false;
  Clock::time_point deadline_;
};

// Throws NotStarted, or `conflict`, if `end` says so in place of an ending.
void check_started(const CommandEnd& end);

}  // namespace provost
