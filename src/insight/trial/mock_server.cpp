#include "insight/trial/mock_server.h"

#include <sys/socket.h>

#include <algorithm>

#include "base/http/client.h"
#include "base/http/server.h"
#include "base/http/socket.h"

namespace provost::trial {

bool MockRequest::mentions(std::string_view text) const {
  const auto has = [&](const std::string& part) { return part.find(text) != std::string::npos; };
  return has(head.target) || has(body) ||
         std::ranges::any_of(head.fields, has, &http::Field::value);
}

MockServer::MockServer(Responder responder) : responder_(std::move(responder)) {
  const auto handler = [this](http::Exchange& exchange) {
    const MockReply reply = answer({exchange.request().head, exchange.request().body});
    if (reply.hangs_up) {
      shutdown(exchange.socket(), SHUT_RDWR);
      throw http::ConnectionLost("the mock hangs up");
    }
    exchange.reply(reply.status, reply.type, reply.body, reply.fields);
  };
  server_ = std::make_unique<http::Server>(
      [handler](const http::Request&) { return http::Handler(handler); },
      http::ServerLimits{.body = mebibyte});
  http::TcpListener listener = http::listen_on_host({"127.0.0.1", 0});
  port_ = listener.address.port;
  server_->add_listener(std::move(listener.socket));
  thread_ = std::thread([this] { server_->run(); });
}

MockServer::~MockServer() {
  server_->stop();
  thread_.join();
}

MockReply MockServer::answer(const MockRequest& request) {
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    if (const auto found = replies_.find(request.path()); found != replies_.end()) {
      return found->second;
    }
  }
  return responder_ ? responder_(request) : MockReply{"ok"};
}

void MockServer::serve(const std::string& path, MockReply reply) {
  const std::scoped_lock lock(mutex_);
  replies_[path] = std::move(reply);
}

std::string MockServer::address(std::string_view host) const {
  return std::string(host) + ":" + std::to_string(port_);
}

std::string MockServer::url(std::string_view host, std::string_view target) const {
  return "http://" + address(host) + std::string(target);
}

std::vector<MockRequest> MockServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

bool MockServer::has_seen(std::string_view text) const {
  return std::ranges::any_of(requests(),
                             [&](const MockRequest& request) { return request.mentions(text); });
}

void MockServer::forget_requests() {
  const std::scoped_lock lock(mutex_);
  requests_.clear();
}

std::string MockServer::fetch(const std::string& target) const {
  return http::Call(http::connect_to_host({"127.0.0.1", port_}),
                    {"GET", target, {{"Host", address()}}})
      .body();
}

}  // namespace provost::trial
