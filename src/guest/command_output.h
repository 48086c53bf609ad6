// A command's two output streams, on their way to whichever daemon follows it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "contract/guest_protocol.h"
#include "guest/backlog.h"

namespace provost {

// With this much unsent, output is left in its pipes, and commands wait.
inline constexpr std::size_t fullest_outbox = 256 * kibibyte;

class CommandOutput {
 public:
  // Frames are appended to `outbox`. A `window` of 0 is none. With a `spool_folder`, output is kept
  // until a daemon says that it has it for good; without, what no daemon follows is dropped.
  CommandOutput(std::string& outbox, std::uint32_t channel, std::size_t window,
                std::string spool_folder);

  // Nothing while no daemon follows.
  std::optional<std::uint32_t> channel() const { return channel_; }
  // False, and nothing changes, if it does not hold the streams from there on.
  bool follow(std::uint32_t channel, const OutputOffsets& from);
  void unfollow();

  // Whether more should be read from the command. add() takes it in any case.
  bool has_room() const;
  void add(Stream stream, std::string_view bytes);
  void note_taken(const OutputTaken& taken);

  bool can_catch_up() const;
  void catch_up();
  bool is_all_sent() const;

 private:
  bool is_kept() const { return !spool_folder_.empty(); }
  bool has_credit() const { return window_ == 0 || in_flight_ < window_; }
  std::uint64_t memory_allowance() const;
  void send(std::size_t stream, std::string_view bytes);

  std::string& outbox_;
  std::optional<std::uint32_t> channel_;
  std::size_t window_;
  std::string spool_folder_;
  std::array<Backlog, 2> backlogs_;
  OutputOffsets sent_;
  std::uint64_t in_flight_ = 0;
};

}  // namespace provost
