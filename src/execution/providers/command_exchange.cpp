#include "execution/providers/command_exchange.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "base/codec.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/provider.h"

namespace provost {
namespace {

constexpr Duration longest_timeout = std::chrono::years(100);
constexpr Duration longest_wait = std::chrono::hours(1);
constexpr std::size_t largest_input_frame = 256 * kibibyte;

}  // namespace

CommandExchange::CommandExchange(const Command& command, const CommandLinks& links,
                                 std::uint32_t channel, Send send)
    : command_(command),
      links_(links),
      channel_(channel),
      send_(std::move(send)),
      taken_{links.resume_at.value_or(OutputOffsets().of)},
      input_open_(static_cast<bool>(links.input)) {
  renew_deadline();
}

std::string CommandExchange::start_frame(bool has_network, std::size_t cgroup_files) const {
  const CommandStart start{command_,
                           input_open_,
                           has_network,
                           cgroup_files,
                           links_.resume_at ? std::optional(taken_) : std::nullopt,
                           static_cast<bool>(links_.on_start)};
  return encode_frame(GuestFrame::start, to_json_text(start, Emit::set_only), channel_);
}

void CommandExchange::send_what_is_pending(Egress* egress) {
  if (links_.interrupts != nullptr) {
    links_.interrupts->wakeup().clear();
    pass_interrupts(*links_.interrupts, egress);
  }
  const std::size_t window = input_window_of(command_.program);
  while (input_open_ && unacknowledged_input_ < window) {
    const std::optional<std::string> bytes =
        links_.input(std::min(window - unacknowledged_input_, largest_input_frame));
    if (!bytes) {
      input_open_ = false;
      send(GuestFrame::end_input);
    } else if (bytes->empty()) {
      break;
    } else {
      unacknowledged_input_ += bytes->size();
      send(GuestFrame::input, *bytes);
    }
  }
}

void CommandExchange::confirm_output() {
  if (unconfirmed_output_ < output_window_of(command_.program) / 4) {
    return;
  }
  OutputTaken taken{std::exchange(unconfirmed_output_, 0), taken_};
  if (links_.kept_output) {
    taken.kept.of = {links_.kept_output(Stream::standard_output),
                     links_.kept_output(Stream::standard_error)};
  }
  send(GuestFrame::output_taken, to_json_text(taken));
}

bool CommandExchange::wait_for(int descriptor) const {
  const int wakeup = links_.interrupts != nullptr ? links_.interrupts->wakeup().descriptor() : -1;
  std::array<pollfd, 2> watched{{{descriptor, POLLIN}, {wakeup, POLLIN}}};
  const auto left = std::clamp(std::chrono::ceil<Duration>(deadline_ - Clock::now()),
                               Duration::zero(), longest_wait);
  poll(watched.data(), watched.size(), static_cast<int>(left.count()));
  return watched[0].revents != 0;
}

void CommandExchange::check_deadline() const {
  if (is_overdue()) {
    throw GuestLost("the environment did not stop its command in time");
  }
}

void CommandExchange::renew_deadline() {
  const Duration timeout = command_.timeout == Duration::zero()
                               ? longest_timeout
                               : std::min(command_.timeout, longest_timeout);
  if (!cancel_sent_) {
    deadline_ = Clock::now() + timeout + guest_patience;
  }
}

std::optional<CommandEnd> CommandExchange::handle(const Frame& frame) {
  switch (frame.type_as<GuestFrame>()) {
    case GuestFrame::standard_output:
      pass_output(Stream::standard_output, frame.payload);
      return std::nullopt;
    case GuestFrame::standard_error:
      pass_output(Stream::standard_error, frame.payload);
      return std::nullopt;
    case GuestFrame::input_taken:
      unacknowledged_input_ -=
          std::min(parse_number<std::size_t>(frame.payload).value_or(0), unacknowledged_input_);
      return std::nullopt;
    case GuestFrame::started:
      if (const auto pid = parse_number<int>(frame.payload); pid && links_.on_start) {
        links_.on_start(*pid);
      }
      return std::nullopt;
    case GuestFrame::ended:
      return read_answer<CommandEnd>(frame);
    case GuestFrame::failed:
      throw GuestLost("the environment failed: " + read_failure(frame).message);
    default:
      throw GuestLost("the environment sent a frame of unknown type");
  }
}

void CommandExchange::send(GuestFrame type, std::string_view payload) const {
  send_(encode_frame(type, payload, channel_));
}

void CommandExchange::pass_interrupts(Interrupts& interrupts, Egress* egress) {
  if (const std::optional<TerminalSize> size = interrupts.take_size()) {
    send(GuestFrame::resize, to_json_text(*size));
  }
  for (const int number : interrupts.take_signals()) {
    send(GuestFrame::signal, std::string(1, static_cast<char>(number)));
  }
  if (interrupts.cancelled() && !cancel_sent_) {
    cancel_sent_ = true;
    deadline_ = std::min(deadline_, Clock::now() + guest_patience);
    // The command has a grace period, in which it must reach nothing any more.
    if (egress != nullptr) {
      egress->revoke();
    }
    send(GuestFrame::cancel);
  }
}

void CommandExchange::pass_output(Stream stream, std::string_view bytes) {
  taken_.of.at(static_cast<std::size_t>(stream)) += bytes.size();
  unconfirmed_output_ += bytes.size();
  if (command_.output_limit > 0 && taken_.total() > command_.output_limit) {
    throw GuestLost("the environment sent more output than its limit");
  }
  // A slow consumer is not the guest's fault.
  const auto before = Clock::now();
  if (links_.output) {
    links_.output(stream, bytes);
  }
  deadline_ += Clock::now() - before;
}

void check_started(const CommandEnd& end) {
  const auto shown = [](const std::string& text) {
    return abbreviate(printable(trim(text)), kibibyte);
  };
  if (!end.start_failure.empty()) {
    throw NotStarted(shown(end.start_failure));
  }
  if (!end.follow_failure.empty()) {
    throw Error(ErrorKind::conflict, shown(end.follow_failure));
  }
}

}  // namespace provost
