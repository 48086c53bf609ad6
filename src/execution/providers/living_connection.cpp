#include "execution/providers/living_connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/codec.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "contract/living_environment.h"
#include "execution/providers/command_exchange.h"

namespace provost {
namespace {

// Far more than a window and what a command leaves in its pipes, even in frames of one byte.
constexpr std::size_t fullest_channel = 64 * mebibyte;
constexpr Duration longest_answer = std::chrono::minutes(1);
constexpr Duration longest_connecting = std::chrono::seconds(10);

bool is_output(GuestFrame type) {
  return type == GuestFrame::standard_output || type == GuestFrame::standard_error;
}

bool finish_connecting(const Descriptor& socket) {
  pollfd connected{socket.get(), POLLOUT};
  return poll(&connected, 1, static_cast<int>(longest_connecting.count())) == 1 &&
         (connected.revents & POLLERR) == 0 && fcntl(socket.get(), F_SETFL, 0) == 0;
}

}  // namespace

// What has arrived for one command or request, and is not yet taken.
class LivingConnection::Channel {
 public:
  explicit Channel(LivingConnection& connection) : connection_(connection) {
    const std::scoped_lock lock(connection_.mutex_);
    if (connection_.end_) {
      std::rethrow_exception(connection_.end_);
    }
    do {
      number_ = ++connection_.last_channel_;
    } while (number_ == 0 || !connection_.channels_.emplace(number_, this).second);
  }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    const std::scoped_lock lock(connection_.mutex_);
    connection_.channels_.erase(number_);
  }

  std::uint32_t number() const { return number_; }
  const Wakeup& wakeup() const { return wakeup_; }

  // With the connection's mutex held.
  void add(const Frame& frame, Descriptor socket) {
    const auto type = frame.type_as<GuestFrame>();
    if (messages_.empty()) {
      wakeup_.wake();
    }
    size_ += frame.payload.size() + sizeof(Message);
    if (size_ > fullest_channel || (socket && !messages_.empty())) {
      throw GuestLost("the environment sent more than it was given room for");
    }
    if (is_output(type) && !messages_.empty() && messages_.back().type == type &&
        messages_.back().payload.size() < 4 * kibibyte) {
      messages_.back().payload += frame.payload;
      size_ -= sizeof(Message);
    } else {
      messages_.push_back({type, std::string(frame.payload), std::move(socket)});
    }
  }

  // Throws why the stream has ended, but only after all that came before.
  std::vector<Message> take() {
    const std::scoped_lock lock(connection_.mutex_);
    if (!connection_.end_) {
      wakeup_.clear();
    } else if (messages_.empty()) {
      std::rethrow_exception(connection_.end_);
    }
    size_ = 0;
    return std::exchange(messages_, {});
  }

 private:
  LivingConnection& connection_;
  std::uint32_t number_ = 0;
  Wakeup wakeup_;
  std::vector<Message> messages_;
  std::size_t size_ = 0;
};

std::shared_ptr<LivingConnection> LivingConnection::open(GuestStream stream,
                                                         StreamWatcher& watcher) {
  set_nonblocking(stream.descriptor());
  widen_socket(stream.descriptor());
  auto connection = std::make_shared<LivingConnection>(std::move(stream));
  connection->await_greeting();
  watcher.watch(connection->stream_.descriptor(), [connection] { return connection->read(); });
  return connection;
}

void LivingConnection::await_greeting() {
  const auto deadline = std::chrono::steady_clock::now() + longest_answer;
  for (bool has_greeted = false; !has_greeted;) {
    if (std::chrono::steady_clock::now() > deadline ||
        !wait_readable(stream_.descriptor(), longest_answer) || !stream_.receive()) {
      throw GuestLost("the environment does not answer");
    }
    while (const std::optional<Frame> frame = stream_.next()) {
      if (frame->type_as<GuestFrame>() != GuestFrame::attached) {
        sort(*frame);
      } else if (read_answer<GuestReady>(*frame).version == guest_protocol_version) {
        has_greeted = true;
      } else {
        throw GuestLost("the environment was started by another version of Provost");
      }
    }
  }
}

bool LivingConnection::read() noexcept {
  try {
    if (!stream_.receive()) {
      throw GuestLost("the environment has ended unexpectedly");
    }
    while (const std::optional<Frame> frame = stream_.next()) {
      sort(*frame);
    }
    if (!is_busy_) {
      stream_.shrink();
    }
    return true;
  } catch (const std::exception& error) {
    end_with(std::make_exception_ptr(GuestLost(error.what())));
    return false;
  }
}

void LivingConnection::sort(const Frame& frame) {
  switch (frame.type_as<GuestFrame>()) {
    case GuestFrame::activity: {
      const auto activity = read_answer<GuestActivity>(frame);
      thaws_ += is_frozen_ && !activity.is_frozen ? 1 : 0;
      is_frozen_ = activity.is_frozen;
      if (is_busy_.exchange(activity.is_busy) != activity.is_busy) {
        announce_change();
      }
      break;
    }
    case GuestFrame::connection:
    case GuestFrame::refused:
    case GuestFrame::ssh_agent:
      pass_outward(frame);
      break;
    case GuestFrame::port:
      deliver(frame, stream_.take_socket());
      break;
    case GuestFrame::failed:
      throw GuestLost("the environment failed: " + read_failure(frame).message);
    default:
      deliver(frame, {});
  }
}

// Connections that were on their way when the network was taken away are closed.
void LivingConnection::pass_outward(const Frame& frame) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Egress> egress = egress_;
  lock.unlock();
  if (frame.type_as<GuestFrame>() == GuestFrame::refused) {
    if (--refusals_allowed_ >= 0 && egress) {
      egress->note_refused(read_destination(frame));
    }
    return;
  }
  Descriptor socket = stream_.take_socket();
  if (egress && frame.type_as<GuestFrame>() == GuestFrame::ssh_agent) {
    egress->serve_ssh_agent(std::move(socket));
  } else if (egress && egress->is_on()) {
    egress->carry(read_destination(frame), std::move(socket));
  }
}

// A channel that was given up still gets what was on its way.
void LivingConnection::deliver(const Frame& frame, Descriptor socket) {
  const std::scoped_lock lock(mutex_);
  if (const auto channel = channels_.find(frame.channel); channel != channels_.end() && !end_) {
    channel->second->add(frame, std::move(socket));
  }
}

void LivingConnection::on_change(std::function<void()> listener) {
  const std::scoped_lock lock(listening_);
  listener_.swap(listener);
}

void LivingConnection::announce_change() {
  const std::scoped_lock lock(listening_);
  const std::function<void()> listener = listener_;
  try {
    if (listener) {
      listener();
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot note a change in an environment: ") + error.what());
  }
}

void LivingConnection::end_with(const std::exception_ptr& reason) {
  std::unique_lock lock(mutex_);
  if (end_) {
    return;
  }
  end_ = reason;
  is_alive_ = false;
  for (const auto& [number, channel] : channels_) {
    channel->wakeup().wake();
  }
  const std::shared_ptr<Egress> egress = std::move(egress_);
  lock.unlock();
  shutdown(stream_.descriptor(), SHUT_RDWR);
  announce_change();
}

void LivingConnection::close() {
  on_change({});
  end_with(std::make_exception_ptr(Detached()));
}

void LivingConnection::send(std::string_view frame, std::span<const Descriptor> descriptors) {
  try {
    const std::scoped_lock lock(sending_);
    stream_.send(frame, descriptors);
  } catch (const GuestLost&) {
    // Whoever waits for an answer hears of it then.
    shutdown(stream_.descriptor(), SHUT_RDWR);
  }
}

void LivingConnection::tell(GuestFrame type, std::string_view payload, std::uint32_t channel) {
  send(encode_frame(type, payload, channel));
}

LivingConnection::Message LivingConnection::ask(GuestFrame type, std::string_view payload) {
  Channel channel(*this);
  tell(type, payload, channel.number());
  wait_readable(channel.wakeup().descriptor(), longest_answer);
  std::vector<Message> answers = channel.take();
  if (answers.empty()) {
    throw Error(ErrorKind::unavailable, "the environment does not answer");
  }
  answers.front().payload = abbreviate(printable(answers.front().payload), kibibyte);
  return std::move(answers.front());
}

CommandEnd LivingConnection::run(const Command& command, const CommandLinks& links,
                                 std::span<const Descriptor> cgroup_files) {
  Channel channel(*this);
  CommandExchange exchange(command, links, channel.number(),
                           [this](std::string_view frame) { send(frame); });
  refusals_allowed_ = most_refusals_reported;
  send(exchange.start_frame(false, cgroup_files.size()), cgroup_files);
  try {
    return follow(exchange, channel);
  } catch (const GuestLost&) {
    end_with(std::current_exception());
    throw;
  } catch (const Detached&) {
    throw;
  } catch (const std::exception&) {
    tell(GuestFrame::cancel, {}, channel.number());
    tell(GuestFrame::unfollow, {}, channel.number());
    throw;
  }
}

CommandEnd LivingConnection::follow(CommandExchange& exchange, Channel& channel) {
  std::uint64_t thaws_seen = thaws_;
  while (true) {
    exchange.send_what_is_pending(nullptr);
    exchange.wait_for(channel.wakeup().descriptor());
    for (const Message& message : channel.take()) {
      const Frame frame{static_cast<std::uint8_t>(message.type), 0, message.payload};
      if (std::optional<CommandEnd> end = exchange.handle(frame)) {
        return std::move(*end);
      }
      exchange.confirm_output();
    }
    if (exchange.is_overdue() && (is_frozen_ || thaws_seen != thaws_)) {
      thaws_seen = thaws_;
      exchange.renew_deadline();
    }
    exchange.check_deadline();
  }
}

void LivingConnection::set_egress(std::shared_ptr<Egress> egress) {
  const bool is_on = egress && egress->is_on();
  {
    const std::scoped_lock lock(mutex_);
    if (!end_) {
      egress_.swap(egress);
    }
  }
  tell(GuestFrame::set_network, is_on ? "on" : "");
}

void LivingConnection::set_expiry(std::optional<Time> expires_at) {
  tell(GuestFrame::set_expiry, to_json_text(Expiry{expires_at}));
}

void LivingConnection::forget(const std::string& command_id) {
  tell(GuestFrame::forget, command_id);
}

void LivingConnection::freeze() {
  if (const Message answer = ask(GuestFrame::freeze); !answer.payload.empty()) {
    throw Error(ErrorKind::unavailable, "cannot freeze the environment: " + answer.payload);
  }
}

void LivingConnection::thaw() {
  ask(GuestFrame::thaw);
}

Descriptor LivingConnection::connect(std::uint16_t port) {
  for (const bool is_ipv6 : {false, true}) {
    Message answer = ask(GuestFrame::connect, to_json_text(InsidePort{port, is_ipv6}));
    if (answer.socket && finish_connecting(answer.socket)) {
      return std::move(answer.socket);
    }
  }
  throw Error(ErrorKind::unavailable,
              "nothing in the environment takes connections on port " + std::to_string(port));
}

}  // namespace provost
