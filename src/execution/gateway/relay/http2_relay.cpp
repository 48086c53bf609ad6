#include <algorithm>
#include <map>

#include "execution/gateway/relay/http2_exchange.h"
#include "execution/gateway/relay/relay.h"

namespace provost {
namespace {

using Kind = Http2Event::Kind;
using Role = Http2Session::Role;

class Http2Relay final : public Relay {
 public:
  explicit Http2Relay(HttpGuard& guard)
      : link_{.guard = guard,
              .client = Http2Session::make(Role::server, to_client),
              .server = Http2Session::make(Role::client, to_server)} {
    settle();
  }

  void from_client(std::string_view bytes) override {
    if (!is_done_with_client) {
      client_.receive(bytes);
      settle();
    }
  }

  void from_server(std::string_view bytes) override {
    if (!is_done_with_server) {
      link_.budget.renew(bytes.size());
      server_.receive(bytes);
      settle();
    }
  }

  // HTTP/2 has no use for a half-closed connection: flow control needs both directions.
  void client_ended() override {
    if (!is_done_with_client) {
      lose_client();
    }
  }

  void server_ended() override {
    if (!is_done_with_server) {
      lose_server();
      settle();
    }
  }

  std::size_t held_bytes() const override {
    return client_.queued_in_all() + server_.queued_in_all() + link_.budget.held() +
           link_.gathered_bytes;
  }

 private:
  using Exchanges = std::map<StreamId, Http2Exchange>;  // by the client's stream

  void settle() {
    while (!is_done_with_client) {
      if (take_events()) {
        continue;
      }
      if (client_.is_over()) {
        lose_client();
      } else if (!is_done_with_server && server_.is_over()) {
        lose_server();
      } else {
        return;
      }
    }
  }

  bool take_events() {
    std::vector<Http2Event> of_client = client_.advance();
    for (Http2Event& event : of_client) {
      take_client_event(event);
    }
    std::vector<Http2Event> of_server = server_.advance();
    for (Http2Event& event : of_server) {
      take_server_event(event);
    }
    return !of_client.empty() || !of_server.empty();
  }

  void take_client_event(Http2Event& event) {
    if (event.kind == Kind::headers && event.stream > last_client_stream_) {
      last_client_stream_ = event.stream;
      begin_exchange(event);
    } else if (const auto found = exchanges_.find(event.stream); found != exchanges_.end()) {
      found->second.take_client_event(event);
      keep_track(found);
    } else if (event.kind == Kind::data) {
      client_.acknowledge(event.stream, event.data.size());  // of a refused request
    }
  }

  void begin_exchange(Http2Event& request) {
    if (!server_.takes_requests()) {
      client_.go_away(Http2Code::no_error);
    }
    // Streams toward the server outlast the client's while their uploads or resets are queued.
    if (!server_.takes_requests() || server_.open_streams() >= 2 * Http2Session::most_streams) {
      client_.reset(request.stream, Http2Code::refused_stream);
      return;
    }
    keep_track(exchanges_.try_emplace(request.stream, link_, request).first);
  }

  void keep_track(Exchanges::iterator exchange) {
    if (const StreamId stream = exchange->second.server_stream(); stream != 0) {
      by_server_stream_[stream] = exchange;
    }
    forget_if_over(exchange);
  }

  void take_server_event(Http2Event& event) {
    if (event.kind == Kind::goaway) {
      // The streams that the server will not handle close as refused, and so do the client's.
      client_.go_away(event.code);
    } else if (event.kind == Kind::settings) {
      pass_on_stream_limit();
    } else if (by_server_stream_.contains(event.stream)) {
      const auto exchange = by_server_stream_.at(event.stream);
      exchange->second.take_server_event(event);
      forget_if_over(exchange);
    }
  }

  // A client that knows the limit can open another connection instead of waiting here.
  void pass_on_stream_limit() {
    const std::uint32_t limit = std::max(server_.peer_stream_limit(), 1U);
    if (limit < stream_limit_) {
      stream_limit_ = limit;
      client_.limit_streams(limit);
    }
  }

  void forget_if_over(Exchanges::iterator exchange) {
    if (exchange->second.is_over()) {
      by_server_stream_.erase(exchange->second.server_stream());
      exchanges_.erase(exchange);
    }
  }

  void lose_client() {
    if (client_.fault()) {
      link_.guard.note_failure("the HTTP/2 connection of the client failed: " + *client_.fault());
    }
    server_.terminate();
    is_done_with_client = true;
    is_done_with_server = true;
  }

  void lose_server() {
    server_.abandon();
    is_done_with_server = true;
    client_.go_away(Http2Code::no_error);
    const std::string reason =
        server_.fault() ? "the HTTP/2 connection to the server failed: " + *server_.fault()
                        : "the server closed the connection before its reply was complete";
    if (server_.fault() && exchanges_.empty()) {
      link_.guard.note_failure(reason);
    }
    for (auto& [stream, exchange] : exchanges_) {
      exchange.lose_server(reason);
    }
    by_server_stream_.clear();
    exchanges_.clear();
  }

  Http2Link link_;
  Http2Session& client_ = *link_.client;
  Http2Session& server_ = *link_.server;
  Exchanges exchanges_;
  std::map<StreamId, Exchanges::iterator> by_server_stream_;
  StreamId last_client_stream_ = 0;
  std::uint32_t stream_limit_ = Http2Session::most_streams;
};

}  // namespace

std::unique_ptr<Relay> make_http2_relay(HttpGuard& guard) {
  return std::make_unique<Http2Relay>(guard);
}

}  // namespace provost
