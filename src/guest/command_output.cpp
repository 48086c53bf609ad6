#include "guest/command_output.h"

#include <algorithm>

#include "base/error.h"
#include "base/frame.h"

namespace provost {
namespace {

constexpr std::size_t most_sent_at_once = 64 * kibibyte;
// Of a stream. It matters only where the output limit is higher, and the command then waits.
constexpr std::uint64_t largest_backlog = 4 * gibibyte;

}  // namespace

CommandOutput::CommandOutput(std::string& outbox, std::uint32_t channel, std::size_t window,
                             std::string spool_folder)
    : outbox_(outbox), channel_(channel), window_(window), spool_folder_(std::move(spool_folder)) {}

bool CommandOutput::follow(std::uint32_t channel, const OutputOffsets& from) {
  for (std::size_t stream = 0; stream < backlogs_.size(); ++stream) {
    if (from.of[stream] < backlogs_[stream].start() || from.of[stream] > backlogs_[stream].end()) {
      return false;
    }
  }
  channel_ = channel;
  sent_ = from;
  in_flight_ = 0;
  return true;
}

void CommandOutput::unfollow() {
  channel_.reset();
}

bool CommandOutput::has_room() const {
  if (channel_) {
    return has_credit() && is_all_sent();
  }
  return std::ranges::all_of(backlogs_, [&](const Backlog& backlog) {
    return backlog.size_in_memory() <= memory_allowance() &&
           backlog.end() - backlog.start() < largest_backlog;
  });
}

void CommandOutput::add(Stream stream, std::string_view bytes) {
  const auto index = static_cast<std::size_t>(stream);
  Backlog& backlog = backlogs_.at(index);
  if (channel_ && (!is_kept() || sent_.of[index] == backlog.end())) {
    send(index, bytes);
  }
  if (is_kept()) {
    backlog.append(bytes);
    if (backlog.size_in_memory() > memory_allowance()) {
      backlog.spill(spool_folder_);
    }
  }
}

void CommandOutput::note_taken(const OutputTaken& taken) {
  in_flight_ -= std::min(taken.count, in_flight_);
  for (std::size_t stream = 0; stream < backlogs_.size(); ++stream) {
    backlogs_[stream].drop_before(std::min(taken.kept.of[stream], sent_.of[stream]));
  }
}

bool CommandOutput::can_catch_up() const {
  return channel_ && !is_all_sent() && has_credit() && outbox_.size() < fullest_outbox;
}

void CommandOutput::catch_up() {
  while (can_catch_up()) {
    const std::size_t stream = sent_.of[0] < backlogs_[0].end() ? 0 : 1;
    const std::string bytes = backlogs_[stream].read(sent_.of[stream], most_sent_at_once);
    if (bytes.empty()) {
      throw Error("a command's kept output has been cut short on the disk");
    }
    send(stream, bytes);
  }
}

bool CommandOutput::is_all_sent() const {
  return !is_kept() || (sent_.of[0] == backlogs_[0].end() && sent_.of[1] == backlogs_[1].end());
}

// What a daemon is about to confirm is not worth a write.
std::uint64_t CommandOutput::memory_allowance() const {
  return 2 * window_;
}

void CommandOutput::send(std::size_t stream, std::string_view bytes) {
  const auto type = stream == 0 ? GuestFrame::standard_output : GuestFrame::standard_error;
  append_frame(outbox_, {static_cast<std::uint8_t>(type), *channel_, bytes});
  sent_.of[stream] += bytes.size();
  in_flight_ += bytes.size();
}

}  // namespace provost
