#include "cli/cdp_bridge.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/encoding.h"
#include "base/hash.h"
#include "base/http/exchange.h"
#include "base/http/socket.h"
#include "base/ids.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "cli/terminal.h"
#include "contract/environment_json.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr int most_bridged_clients = 64;
constexpr Duration time_for_handshake = std::chrono::seconds(10);

struct CdpBridge {
  std::string host;    // with the port
  std::string path;    // only whoever was given the URL knows it
  std::string target;  // at the daemon
  std::atomic<int> clients = 0;
};

http::Head read_handshake(int socket) {
  const auto deadline = std::chrono::steady_clock::now() + time_for_handshake;
  const std::unique_ptr<http::Parser> parser = http::Parser::for_request(0);
  std::array<char, 4 * kibibyte> buffer;
  while (!parser->head()) {
    const auto left = std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now());
    const bool has_more = left > Duration() && wait_readable(socket, left);
    const std::string_view bytes = has_more ? http::receive_some(socket, buffer).value_or("") : "";
    if (bytes.empty()) {
      throw http::ConnectionLost("no request came");
    }
    parser->feed(bytes);
  }
  return parser->head().value();
}

void admit_to_bridge(const CdpBridge& bridge, const http::Head& request) {
  // A web page can reach a loopback port too, and its browser says so in one of these.
  if (request.field("Origin") || request.field("Host") != bridge.host) {
    throw http::Problem(403, "web pages may not connect, nor anybody by another host name");
  }
  // By their hashes, so that the time taken tells nothing of the path.
  if (request.method != "GET" || sha256(request.target) != sha256(bridge.path)) {
    throw http::Problem(404, "use the URL that `provost browser connect` has printed");
  }
}

// Returns the daemon's 101 reply and what came with it, and throws any other. Until then nothing of
// the client's is passed on, since it would be a request with the caller's rights.
std::string await_switch(int daemon, int client) {
  const std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
  std::string received;
  std::array<char, 4 * kibibyte> buffer;
  while (!parser->head() || (parser->head().value().status != 101 && !parser->is_complete())) {
    std::array<pollfd, 2> watched{{{daemon, POLLIN, 0}, {client, POLLIN, 0}}};
    retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); });
    if (watched[1].revents != 0) {
      throw http::ConnectionLost("the client has left");
    }
    const std::string_view bytes = http::receive_some(daemon, buffer).value_or("");
    if (bytes.empty()) {
      throw Error(ErrorKind::unavailable, "the daemon has gone away");
    }
    parser->feed(bytes);
    received += bytes;
  }
  const http::Head& reply = parser->head().value();
  if (reply.status != 101) {
    throw http::Problem::parse(reply.status, parser->take_body());
  }
  remark("attached as " + printable(reply.field("Provost-Operation-Id").value_or("")));
  return received;
}

// Until either side ends.
void pass_bytes(int from, int to) {
  try {
    read_blocks(from, [&](std::string_view bytes) { http::send_all(to, bytes); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has left
  }
  shutdown(to, SHUT_RDWR);
}

void bridge_client(const CdpBridge& bridge, int socket) {
  const http::Head request = read_handshake(socket);
  admit_to_bridge(bridge, request);
  http::Fields handshake;
  for (const char* name : {"Connection", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
    handshake.push_back({name, request.field(name).value_or("")});
  }
  const Descriptor daemon = Client().begin_get(bridge.target, std::move(handshake));
  http::send_all(socket, await_switch(daemon.get(), socket));
  const std::jthread outward(pass_bytes, socket, daemon.get());
  pass_bytes(daemon.get(), socket);
}

void serve_bridged(const std::shared_ptr<CdpBridge>& bridge, const Descriptor& client) {
  try {
    http::tune_tcp(client.get());
    try {
      bridge_client(*bridge, client.get());
    } catch (const http::ConnectionLost&) {
      throw;
    } catch (const Error& error) {
      remark(std::string("a client was refused: ") + error.what());
      http::send_all(client.get(), http::format_refusal(http::Problem::from(error)));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has left
  }
  --bridge->clients;
}

int offer_cdp(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  http::Fields query;
  if (const auto timeout = parsed_value(arguments, "timeout", parse_duration)) {
    if (*timeout <= Duration()) {
      refuse_input("--timeout must be more than 0");
    }
    query.push_back({"timeout_ms", std::to_string(timeout->count())});
  }
  const auto environment =
      read_reply<EnvironmentRecord>(Client().get(environment_path(arguments.operands.front())));
  if (environment.spec.kind != EnvironmentKind::browser) {
    refuse_input("the environment has no browser; make one with `--kind browser`");
  }
  const http::TcpListener listener = http::listen_on_host({"127.0.0.1", 0});
  const auto bridge = std::make_shared<CdpBridge>();
  bridge->host = listener.address.text();
  bridge->path = "/" + to_hex(random_bytes(20));
  bridge->target = http::with_query(environment_path(environment.environment_id, "/cdp"), query);
  const std::string url = "ws://" + bridge->host + bridge->path;
  print((arguments.wants_json() ? json::serialize(json::object{{"url", url}}) : url) + "\n");
  while (true) {
    wait_readable(listener.socket.get(), std::chrono::hours(1));
    Descriptor client(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client && bridge->clients < most_bridged_clients) {
      ++bridge->clients;
      std::thread(serve_bridged, bridge, std::move(client)).detach();
    }
  }
}

}  // namespace

Subcommand connect_subcommand() {
  return {"browser connect",
          "ENV",
          "Print a URL for Playwright's connectOverCDP or Puppeteer's connect, and serve it until "
          "this command is ended. Each client that attaches is an operation of yours.",
          "provost browser connect web --timeout 10m",
          {{"timeout", "T", "How long each client may stay. Default: 1h."}},
          offer_cdp};
}

}  // namespace provost::cli
