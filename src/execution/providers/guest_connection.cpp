#include "execution/providers/guest_connection.h"

#include "execution/providers/command_exchange.h"

namespace provost {
namespace {

constexpr Duration longest_set_up = std::chrono::minutes(2);

// What one command sends outward.
class Outward {
 public:
  Outward(GuestStream& stream, Egress* egress)
      : stream_(stream), egress_(egress), has_network_(egress != nullptr && egress->is_on()) {}

  bool has_network() const { return has_network_; }

  // False if the frame is about something else.
  bool handle(const Frame& frame) {
    switch (frame.type_as<GuestFrame>()) {
      case GuestFrame::connection:
        pass_connection(read_destination(frame));
        return true;
      case GuestFrame::refused:
        pass_refusal(read_destination(frame));
        return true;
      case GuestFrame::ssh_agent:
        if (Descriptor socket = stream_.take_socket(); egress_ != nullptr) {
          egress_->serve_ssh_agent(std::move(socket));
        }
        return true;
      default:
        return false;
    }
  }

 private:
  void pass_connection(const Destination& destination) {
    if (!has_network_) {
      throw GuestLost("the environment sent a connection of a command that has no network");
    }
    egress_->carry(destination, stream_.take_socket());
  }

  void pass_refusal(const Destination& destination) {
    if (++refusals_ > most_refusals_reported) {
      throw GuestLost("the environment reported more refusals than its limit");
    }
    if (egress_ != nullptr) {
      egress_->note_refused(destination);
    }
  }

  GuestStream& stream_;
  Egress* egress_;
  bool has_network_;
  std::size_t refusals_ = 0;
};

}  // namespace

std::optional<GuestFailure> GuestConnection::await_ready() {
  std::optional<Frame> frame = stream_.next();
  while (!frame) {
    if (!wait_readable(stream(), longest_set_up) || !stream_.receive()) {
      return GuestFailure{"the sandbox's first process ended or hung while setting up"};
    }
    frame = stream_.next();
  }
  if (frame->type_as<GuestFrame>() == GuestFrame::failed) {
    return read_failure(*frame);
  }
  if (frame->type_as<GuestFrame>() != GuestFrame::ready ||
      read_answer<GuestReady>(*frame).version != guest_protocol_version) {
    return GuestFailure{"provost-guest is from another version than provostd; install both anew"};
  }
  return std::nullopt;
}

CommandEnd GuestConnection::run(const Command& command, const CommandLinks& links,
                                std::span<const Descriptor> cgroup_files) {
  Outward outward(stream_, links.egress);
  CommandExchange exchange(command, links, ++commands_,
                           [this](std::string_view frame) { stream_.send(frame); });
  stream_.send(exchange.start_frame(outward.has_network(), cgroup_files.size()), cgroup_files);
  while (true) {
    exchange.send_what_is_pending(links.egress);
    const bool has_news = exchange.wait_for(stream());
    exchange.check_deadline();
    if (has_news && !stream_.receive()) {
      throw GuestLost("the environment has ended unexpectedly");
    }
    while (const std::optional<Frame> frame = stream_.next()) {
      if (outward.handle(*frame)) {
        continue;
      }
      if (const std::optional<CommandEnd> end = exchange.handle(*frame)) {
        return *end;
      }
    }
  }
}

}  // namespace provost
