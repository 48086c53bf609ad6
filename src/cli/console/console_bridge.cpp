#include "cli/console/console_bridge.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "base/console_address.h"
#include "base/enum_names.h"
#include "base/http/bearer.h"
#include "base/http/exchange.h"
#include "base/http/socket.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/console/loopback_peer.h"

namespace provost::cli {
namespace {

constexpr Duration time_for_request = std::chrono::seconds(30);
constexpr std::size_t largest_console_body = mebibyte;
constexpr std::string_view session_path = "/console/session";

constexpr auto open_paths = names("/", "/console/app.js", "/console/app.css", "/console/icon.svg");
// What the page uses. So no key can be turned into a token that outlasts the bridge.
constexpr auto bridged_groups = names("approvals", "artifacts", "audit", "environments", "identity",
                                      "incidents", "operations", "policy", "report");

class BrowserRequest {
 public:
  explicit BrowserRequest(int socket) : socket_(socket) {
    while (!parser_->head()) {
      receive();
    }
    head_ = parser_->head().value_or(http::Head());
  }

  const http::Head& head() const { return head_; }

  std::string body() {
    while (!parser_->is_complete()) {
      receive();
    }
    return parser_->take_body();
  }

 private:
  void receive() {
    std::array<char, 16 * kibibyte> buffer;
    const auto left = std::chrono::ceil<Duration>(deadline_ - std::chrono::steady_clock::now());
    const bool has_more = left > Duration() && wait_readable(socket_, left);
    const std::string_view bytes = has_more ? http::receive_some(socket_, buffer).value_or("") : "";
    if (bytes.empty()) {
      throw http::ConnectionLost("no request came");
    }
    parser_->feed(bytes);
  }

  int socket_;
  ConsoleKeys::Instant deadline_ = std::chrono::steady_clock::now() + time_for_request;
  std::unique_ptr<http::Parser> parser_ = http::Parser::for_request(largest_console_body);
  http::Head head_;
};

// A name could be made to point here. The others are for the near end of an SSH tunnel.
void refuse_other_origins(const http::Head& request) {
  const std::string host = request.field("Host").value_or("");
  const std::string_view name = std::string_view(host).substr(0, host.rfind(':'));
  if (name != console_address && name != "127.0.0.1" && name != "localhost") {
    throw http::Problem(403, "the console answers only at the address that it has printed");
  }
  if (request.field("Origin").value_or("http://" + host) != "http://" + host) {
    throw http::Problem(403, "pages of another origin may not use the console");
  }
}

std::string key_of(const http::Head& request) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string credentials = http::credentials_of(request).value_or("");
  return credentials.starts_with(scheme) ? credentials.substr(scheme.size()) : "";
}

void send_json(int socket, const std::string& body) {
  http::send_all(
      socket, http::format_head("HTTP/1.1 200 OK", {{"Content-Type", std::string(http::json_type)},
                                                    {"Content-Length", std::to_string(body.size())},
                                                    {"Cache-Control", "no-store"},
                                                    {"Connection", "close"}}) +
                  body);
}

void answer_session(int socket, const http::Head& request, ConsoleKeys& keys) {
  if (request.method == "DELETE") {
    keys.forget(key_of(request));
    send_json(socket, "{}");
    return;
  }
  // Every user of this machine can read the link among the browser's arguments.
  if (request.method != "POST" || !is_own_user_at_other_end(socket)) {
    throw http::Problem(403, "only a browser of the user who runs `provost console` can sign in");
  }
  const auto key = keys.redeem(key_of(request), std::chrono::steady_clock::now());
  if (!key) {
    throw http::Problem(401,
                        "this link has been used or has expired; press Enter where `provost "
                        "console` runs for a new one");
  }
  send_json(socket, R"({"key":")" + *key + R"("})");
}

void require_right_to_bridge(const http::Head& request, const ConsoleKeys& keys) {
  if (request.method == "GET" && std::ranges::count(open_paths, request.target) > 0) {
    return;
  }
  if (!keys.accepts(key_of(request))) {
    throw http::Problem(401, "this browser is not signed in; open a link from `provost console`")
        .with_member("sign_in", "link");
  }
  const std::vector<std::string> path = http::parse_target(request.target).segments;
  if (path.size() < 2 || path[0] != "v1" || std::ranges::count(bridged_groups, path[1]) == 0 ||
      std::ranges::count(path, "..") > 0) {
    throw http::Problem(403, "the console does not use this route");
  }
}

http::Fields fields_for_daemon(const http::Head& request, std::size_t body_size) {
  const bool upgrades = request.lists("Upgrade", "websocket");
  http::Fields fields{{"Connection", upgrades ? "Upgrade" : "close"}};
  if (upgrades) {
    fields.push_back({"Upgrade", "websocket"});
    fields.push_back({"Sec-WebSocket-Protocol", std::string(console_protocol)});
  }
  for (const char* name : {"Content-Type", "Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
    if (std::optional<std::string> value = request.field(name)) {
      fields.push_back({name, std::move(*value)});
    }
  }
  if (request.method != "GET" || body_size > 0) {
    fields.push_back({"Content-Length", std::to_string(body_size)});
  }
  return fields;
}

// Until `from` ends. Then `to` ends too.
void follow_socket(int from, int to, const std::function<bool()>& passes) {
  try {
    read_blocks(from, [&](std::string_view bytes) {
      if (passes()) {
        http::send_all(to, bytes);
      }
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): one of them has left
  }
  shutdown(to, SHUT_RDWR);
}

// What the browser sends after its request is passed on only within a WebSocket, since it would
// otherwise be a request that nobody has checked.
void join_sockets(int browser, int daemon) {
  constexpr std::string_view switched = "HTTP/1.1 101";
  std::atomic<bool> has_switched = false;
  const std::jthread outward(follow_socket, browser, daemon, [&] { return has_switched.load(); });
  std::array<char, switched.size()> start{};
  retry_interrupted([&] { return recv(daemon, start.data(), start.size(), MSG_WAITALL); });
  has_switched = std::string_view(start.data(), start.size()) == switched;
  if (start.front() != 0 && send(browser, start.data(), start.size(), MSG_NOSIGNAL) > 0) {
    follow_socket(daemon, browser, [] { return true; });
  }
  shutdown(browser, SHUT_RDWR);
}

void answer_browser(int socket, ConsoleKeys& keys) {
  BrowserRequest request(socket);
  const http::Head& head = request.head();
  refuse_other_origins(head);
  if (head.target == session_path) {
    answer_session(socket, head, keys);
    return;
  }
  require_right_to_bridge(head, keys);
  const std::string body = request.body();
  Client client;
  // An open page must not undo `provost daemon stop`.
  if (!client.reach_running_daemon()) {
    throw http::Problem(503, "the daemon is not running; `provost daemon start` starts it");
  }
  const Descriptor daemon =
      client.begin({head.method, head.target, fields_for_daemon(head, body.size()), body});
  join_sockets(socket, daemon.get());
}

}  // namespace

void bridge_browser(int socket, ConsoleKeys& keys) {
  http::tune_tcp(socket);
  try {
    answer_browser(socket, keys);
  } catch (const http::ConnectionLost&) {
    throw;
  } catch (const Error& error) {
    http::send_all(socket, http::format_refusal(http::Problem::from(error)));
  }
}

}  // namespace provost::cli
