#include "execution/providers/guest_connection.h"

#include <poll.h>
#include <sys/socket.h>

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

constexpr std::size_t longest_host_name = 253;

template <class Answer>
Answer read_answer(const Frame& frame) {
  try {
    return from_json_text<Answer>(frame.payload, "the guest's answer");
  } catch (const Error& error) {
    throw GuestLost(abbreviate(printable(error.what()), 1000));
  }
}

Destination read_destination(const Frame& frame) {
  auto destination = read_answer<Destination>(frame);
  const std::string& host = destination.host;
  if (host.empty() || host.size() > longest_host_name ||
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
    throw GuestLost("the environment named " + in_backticks(host) + " as a host");
  }
  return destination;
}

// -1 if it is no socket.
int socket_option(const Descriptor& socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

GuestFailure read_failure(const Frame& frame) {
  auto failure = read_answer<GuestFailure>(frame);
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
        has_network_(links.egress != nullptr && links.egress->is_on()),
        deadline_(Clock::now() + command.timeout + patience) {
    send(GuestFrame::start,
         to_json_text(CommandStart{command, input_open_, has_network_}, Emit::set_only));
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
    poll_until_deadline(watched);
    return watched[0].revents != 0;
  }

  void receive(FrameDecoder& decoder) {
    // Only the frame that is still incomplete can have a claim to a descriptor from before.
    if (sockets_.size() > (decoder.has_partial_frame() ? 1 : 0)) {
      throw GuestLost("the environment sent a descriptor that belongs to no frame");
    }
    if (!decoder.feed_from(stream_, sockets_)) {
      throw GuestLost("the environment has ended unexpectedly");
    }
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
      case GuestFrame::connection:
        pass_connection(read_destination(frame));
        return std::nullopt;
      case GuestFrame::refused:
        pass_refusal(read_destination(frame));
        return std::nullopt;
      case GuestFrame::ssh_agent:
        if (Descriptor socket = take_socket(); links_.egress != nullptr) {
          links_.egress->serve_ssh_agent(std::move(socket));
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

 private:
  void poll_until_deadline(std::span<pollfd> watched) const {
    const auto left = std::chrono::ceil<Duration>(deadline_ - Clock::now());
    if (left <= Duration::zero()) {
      throw GuestLost("the environment did not stop its command in time");
    }
    poll(watched.data(), watched.size(), static_cast<int>(left.count()));
  }

  // A guest that stops reading must not hold this thread beyond the deadline.
  void send(GuestFrame type, std::string_view payload) const {
    const std::string frame = encode_frame(type, payload, channel_);
    for (std::string_view rest = frame; !rest.empty();) {
      const ssize_t count = ::send(stream_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count >= 0) {
        rest.remove_prefix(count);
      } else if (errno == EAGAIN || errno == EINTR) {
        std::array<pollfd, 1> watched{{{stream_, POLLOUT}}};
        poll_until_deadline(watched);
      } else {
        throw GuestLost("the environment has ended unexpectedly");
      }
    }
  }

  Descriptor take_socket() {
    if (sockets_.empty()) {
      throw GuestLost("the environment announced a connection and sent none");
    }
    Descriptor socket = std::move(sockets_.front());
    sockets_.erase(sockets_.begin());
    if (socket_option(socket, SO_TYPE) != SOCK_STREAM ||
        socket_option(socket, SO_ACCEPTCONN) != 0) {
      throw GuestLost("the environment sent a descriptor that is no connection");
    }
    return socket;
  }

  void pass_connection(const Destination& destination) {
    if (!has_network_) {
      throw GuestLost("the environment sent a connection of a command that has no network");
    }
    links_.egress->carry(destination, take_socket());
  }

  void pass_refusal(const Destination& destination) {
    if (++refusals_ > most_refusals_reported) {
      throw GuestLost("the environment reported more refusals than its limit");
    }
    if (links_.egress != nullptr) {
      links_.egress->note_refused(destination);
    }
  }

  void pass_interrupts(Interrupts& interrupts) {
    for (const int number : interrupts.take_signals()) {
      send(GuestFrame::signal, std::string(1, static_cast<char>(number)));
    }
    if (interrupts.cancelled() && !cancel_sent_) {
      cancel_sent_ = true;
      deadline_ = std::min(deadline_, Clock::now() + patience);
      // The command has a grace period, in which it must reach nothing any more.
      if (links_.egress != nullptr) {
        links_.egress->revoke();
      }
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
  std::size_t refusals_ = 0;
  std::vector<Descriptor> sockets_;  // received, and not yet claimed by a frame
  bool input_open_;
  bool has_network_;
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
    if (exchange.wait()) {
      exchange.receive(decoder_);
    }
    while (const std::optional<Frame> frame = decoder_.next()) {
      if (const std::optional<CommandEnd> end = exchange.handle(*frame)) {
        return *end;
      }
    }
  }
}

}  // namespace provost
