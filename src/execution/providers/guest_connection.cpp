#include "execution/providers/guest_connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/codec.h"
#include "base/text.h"

namespace provost {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration longest_set_up = std::chrono::minutes(2);
// The guest keeps its own deadlines. This is how much longer the daemon believes in it.
constexpr Duration patience = stop_grace + std::chrono::seconds(15);

GuestFailure read_failure(const Frame& frame) {
  auto failure = from_json_text<GuestFailure>(frame.payload, "the guest's answer");
  failure.message = abbreviate(printable(failure.message), 1000);
  return failure;
}

// One command's traffic.
class Exchange {
 public:
  Exchange(int stream, std::uint32_t channel, const Command& command, const CommandLinks& links)
      : stream_(stream),
        channel_(channel),
        links_(links),
        output_limit_(command.output_limit),
        input_open_(static_cast<bool>(links.input)),
        deadline_(Clock::now() + command.timeout + patience) {
    send(GuestFrame::start, to_json_text(CommandStart{command, input_open_}, Emit::set_only));
  }

  void send_what_is_pending() {
    if (links_.interrupts != nullptr) {
      links_.interrupts->wakeup().clear();
      pass_interrupts(*links_.interrupts);
    }
    while (input_open_ && unacknowledged_ < guest_input_window) {
      const std::optional<std::string> bytes = links_.input(guest_input_window - unacknowledged_);
      if (!bytes) {
        input_open_ = false;
        send(GuestFrame::end_input, {});
      } else if (bytes->empty()) {
        break;
      } else {
        unacknowledged_ += bytes->size();
        send(GuestFrame::input, *bytes);
      }
    }
  }

  // True if the guest has said something.
  bool wait() const {
    const int wakeup = links_.interrupts != nullptr ? links_.interrupts->wakeup().descriptor() : -1;
    std::array<pollfd, 2> watched{{{stream_, POLLIN}, {wakeup, POLLIN}}};
    const auto left = std::chrono::ceil<Duration>(deadline_ - Clock::now());
    if (left <= Duration::zero()) {
      throw GuestLost("the environment did not stop its command in time");
    }
    poll(watched.data(), watched.size(), static_cast<int>(left.count()));
    return watched[0].revents != 0;
  }

  std::optional<CommandEnd> handle(const Frame& frame) {
    switch (frame.type_as<GuestFrame>()) {
      case GuestFrame::standard_output:
        pass_output(Stream::standard_output, frame.payload);
        return std::nullopt;
      case GuestFrame::standard_error:
        pass_output(Stream::standard_error, frame.payload);
        return std::nullopt;
      case GuestFrame::input_taken: {
        std::size_t count = 0;
        std::from_chars(frame.payload.begin(), frame.payload.end(), count);
        unacknowledged_ -= std::min(count, unacknowledged_);
        return std::nullopt;
      }
      case GuestFrame::ended:
        return from_json_text<CommandEnd>(frame.payload, "the guest's answer");
      case GuestFrame::failed:
        throw GuestLost("the environment failed: " + read_failure(frame).message);
      default:
        throw GuestLost("the environment sent a frame of unknown type");
    }
  }

 private:
  void send(GuestFrame type, std::string_view payload) const {
    try {
      write_all(stream_, encode_frame(type, payload, channel_));
    } catch (const SystemError&) {
      throw GuestLost("the environment has ended unexpectedly");
    }
  }

  void pass_interrupts(Interrupts& interrupts) {
    for (const int number : interrupts.take_signals()) {
      send(GuestFrame::signal, std::string(1, static_cast<char>(number)));
    }
    if (interrupts.cancelled() && !cancel_sent_) {
      cancel_sent_ = true;
      deadline_ = std::min(deadline_, Clock::now() + patience);
      send(GuestFrame::cancel, {});
    }
  }

  void pass_output(Stream stream, std::string_view bytes) {
    output_bytes_ += bytes.size();
    if (output_limit_ > 0 && output_bytes_ > output_limit_) {
      throw GuestLost("the environment sent more output than its limit");
    }
    links_.output(stream, bytes);
  }

  int stream_;
  std::uint32_t channel_;
  const CommandLinks& links_;
  std::uint64_t output_limit_;
  std::uint64_t output_bytes_ = 0;
  std::size_t unacknowledged_ = 0;
  bool input_open_;
  bool cancel_sent_ = false;
  Clock::time_point deadline_;
};

}  // namespace

std::optional<GuestFailure> GuestConnection::await_ready() {
  std::optional<Frame> frame = decoder_.next();
  while (!frame) {
    if (!wait_readable(stream(), longest_set_up) || !decoder_.feed_from(stream())) {
      return GuestFailure{"the sandbox's first process ended or hung while setting up"};
    }
    frame = decoder_.next();
  }
  if (frame->type_as<GuestFrame>() == GuestFrame::failed) {
    return read_failure(*frame);
  }
  if (frame->type_as<GuestFrame>() != GuestFrame::ready ||
      from_json_text<GuestReady>(frame->payload, "the guest's answer").version !=
          guest_protocol_version) {
    return GuestFailure{"provost-guest is from another version than provostd; install both anew"};
  }
  return std::nullopt;
}

CommandEnd GuestConnection::run(const Command& command, const CommandLinks& links) {
  Exchange exchange(stream(), ++commands_, command, links);
  while (true) {
    exchange.send_what_is_pending();
    if (exchange.wait() && !decoder_.feed_from(stream())) {
      throw GuestLost("the environment has ended unexpectedly");
    }
    while (const std::optional<Frame> frame = decoder_.next()) {
      if (const std::optional<CommandEnd> end = exchange.handle(*frame)) {
        return *end;
      }
    }
  }
}

}  // namespace provost
