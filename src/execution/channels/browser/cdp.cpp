#include "execution/channels/browser/cdp.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "base/units.h"
#include "contract/screen_protocol.h"

namespace provost::browser {
namespace {

constexpr std::size_t largest_cdp_message = 256 * mebibyte;

// A page's strings may hold half of a surrogate pair, which Chromium writes as it is.
std::string without_lone_surrogates(std::string text) {
  const auto is_escape_of = [&](std::size_t at, std::string_view second_digits) {
    return at + 6 <= text.size() && lower_case(text.substr(at, 3)) == "\\ud" &&
           second_digits.find(text[at + 3]) != std::string_view::npos;
  };
  for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    if (is_escape_of(at, "89abAB") && is_escape_of(at + 6, "cdefCDEF")) {
      at += 6;
    } else if (is_escape_of(at, "89abcdefABCDEF")) {
      text.replace(at + 2, 4, "fffd");
    }
  }
  return text;
}

}  // namespace

json::value parse_cdp_message(std::string_view text) {
  json::parse_options options;
  options.max_depth = deepest_client_message;
  boost::system::error_code error;
  json::value message = json::parse(text, error, {}, options);
  return error ? json::parse(without_lone_surrogates(to_utf8(text)), error, {}, options) : message;
}

Cdp::Cdp(Descriptor socket) : socket_(std::move(socket)) {
  // Chromium reads on a thread of its own, so only one that is stopped makes a write wait.
  const timeval patience{.tv_sec = 20};
  check_call(::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience),
             "set up the pipe to Chromium");
}

void Cdp::send(std::string_view method, json::object params, const std::string& session,
               std::function<void(CdpReply)> on_reply) {
  json::object message;
  message["id"] = ++last_id_;
  message["method"] = method;
  message["params"] = std::move(params);
  if (!session.empty()) {
    message["sessionId"] = session;
  }
  if (on_reply) {
    awaited_[last_id_] = {session, std::move(on_reply)};
  }
  const std::string text = json::serialize(message) + '\0';
  for (std::string_view rest = text; !rest.empty() && !is_closed_;) {
    const ssize_t count = retry_interrupted(
        [&] { return ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL); });
    is_closed_ = count < 0;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

PendingReply Cdp::ask(std::string_view method, json::object params, const std::string& session) {
  auto pending = std::make_shared<std::optional<CdpReply>>();
  send(method, std::move(params), session,
       [pending](CdpReply reply) { *pending = std::move(reply); });
  return pending;
}

json::value Cdp::call(std::string_view method, json::object params, const std::string& session) {
  const PendingReply pending = ask(method, std::move(params), session);
  wait(Instant::max(), [&] { return pending->has_value(); });
  if ((*pending)->failed()) {
    throw Error("Chromium refused " + std::string(method) + ": " + (*pending)->complaint());
  }
  return std::move((*pending)->result);
}

Cdp::Subscription Cdp::listen(Listener listener) {
  auto subscription = std::make_shared<Listener>(std::move(listener));
  std::erase_if(listeners_, [](const auto& other) { return other.expired(); });
  listeners_.push_back(subscription);
  return subscription;
}

void Cdp::pump() {
  std::array<char, 256 * kibibyte> buffer;
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count <= 0) {
    is_closed_ = is_closed_ || count == 0 || (errno != EAGAIN && errno != EINTR);
    return;
  }
  std::string_view rest(buffer.data(), count);
  for (std::size_t end = rest.find('\0'); end != std::string_view::npos; end = rest.find('\0')) {
    const std::string text = std::exchange(input_, {}).append(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    handle(text);
  }
  // What is cut here does not parse, and its command goes unanswered.
  if (input_.size() < largest_cdp_message) {
    input_.append(rest);
  }
}

void Cdp::handle(std::string_view text) {
  json::value message = parse_cdp_message(text);
  if (!message.is_object()) {
    return;
  }
  json::object& members = message.get_object();
  if (members.contains("id")) {
    if (auto node = awaited_.extract(integer_in(message, "id"))) {
      json::value error = std::move(members["error"]);
      node.mapped().on_reply({std::move(members["result"]), std::move(error)});
    }
    return;
  }
  const CdpEvent event{text_in(message, "method"), text_in(message, "sessionId"),
                       std::move(members["params"])};
  for (const auto& weak : std::vector(listeners_)) {
    if (const Subscription listener = weak.lock()) {
      (*listener)(event);
    }
  }
  if (event.method == "Target.detachedFromTarget") {
    fail_commands_of(text_in(event.params, "sessionId"));
  }
}

void Cdp::fail_commands_of(const std::string& session) {
  std::vector<std::int64_t> ids;
  for (const auto& [id, awaited] : awaited_) {
    if (awaited.session == session) {
      ids.push_back(id);
    }
  }
  for (const std::int64_t id : ids) {
    json::object error{{"code", -32001}, {"message", "its session has ended"}};
    awaited_.extract(id).mapped().on_reply({nullptr, std::move(error)});
  }
}

bool Cdp::wait(Instant until, const std::function<bool()>& is_met) {
  while (!is_met()) {
    if (is_closed_) {
      throw Interruption("Chromium has crashed; the next step starts it again, with no tabs");
    }
    const Instant present = Clock::now();
    if (present >= until) {
      return false;
    }
    if (present >= deadline_) {
      throw Interruption("the browser did not finish within the action's timeout");
    }
    // A condition may also come true by the clock alone.
    const Duration pause = std::min(std::chrono::ceil<Duration>(until - present), Duration(50));
    std::array<pollfd, 3> watched{
        {{socket_.get(), POLLIN, 0}, {departure_, POLLIN, 0}, {other_, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), static_cast<int>(pause.count()));
    if (watched[1].revents != 0) {
      throw Interruption("the action was cancelled");
    }
    if (watched[0].revents != 0) {
      pump();
    }
    if (attend_other_) {
      attend_other_();
    }
  }
  return true;
}

void Cdp::attend_meanwhile(int descriptor, std::function<void()> attend) {
  other_ = descriptor;
  attend_other_ = std::move(attend);
}

void Cdp::limit(Instant deadline, int departure) {
  deadline_ = deadline;
  departure_ = departure;
}

}  // namespace provost::browser
