// An errand for which every host is this machine, and whose web server is a function.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <functional>
#include <map>

#include "base/error.h"
#include "execution/channels/errand.h"

namespace provost {

inline sockaddr_in loopback_address(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Connections to it succeed, and wait until the test accepts them.
class LoopbackListener {
 public:
  LoopbackListener() : socket_(check_call(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open")) {
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    check_call(bind(socket_.get(), address, size), "bind");
    check_call(listen(socket_.get(), 8), "listen");
    check_call(getsockname(socket_.get(), address, &size), "name the socket");
  }

  std::string port() const { return std::to_string(ntohs(address_.sin_port)); }
  bool was_dialled() const { return wait_readable(socket_.get(), Duration(0)); }
  Descriptor accept() const {
    return Descriptor(check_call(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
  }

 private:
  Descriptor socket_;
  sockaddr_in address_ = loopback_address(0);
};

class LoopbackErrand : public Errand {
 public:
  const SecretUse& use() const override { return use_; }
  std::chrono::steady_clock::time_point deadline() const override { return start_ + timeout; }
  bool is_cancelled() const override { return should_cancel(); }

  Descriptor dial(const http::HostPort& target) override {
    Descriptor made(check_call(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
    const sockaddr_in address = loopback_address(target.port);
    check_call(connect(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
               "connect to", target.text());
    set_nonblocking(made.get());
    return made;
  }
  std::vector<std::string> addresses_of(const http::HostPort& /*target*/) override {
    return {"127.0.0.1"};
  }
  std::vector<std::string> ca_files() const override { return roots; }

  Secret secret(const std::string& name, const http::HostPort& /*target*/,
                bool is_encrypted) override {
    if (!secrets.contains(name) || (secrets_need_encryption && !is_encrypted)) {
      throw Error(ErrorKind::forbidden, "the secret " + name + " is not for this connection");
    }
    return Secret(secrets.at(name));
  }

  std::string masked(std::string_view text) const override {
    std::string result(text);
    for (const auto& [name, value] : secrets) {
      if (const std::size_t at = result.find(value); at != std::string::npos && !value.empty()) {
        result.replace(at, value.size(), "[secret:" + name + "]");
      }
    }
    return result;
  }
  std::string masked_beginning(std::string_view text) const override { return masked(text); }

  HttpAnswer exchange(const HttpMessage& message) override {
    sent.push_back(message);
    return serve(message);
  }

  Duration timeout = std::chrono::seconds(60);
  std::function<bool()> should_cancel = [] { return false; };
  std::vector<std::string> roots;
  std::map<std::string, std::string> secrets;
  bool secrets_need_encryption = false;
  std::function<HttpAnswer(const HttpMessage&)> serve;
  std::vector<HttpMessage> sent;

 private:
  SecretUse use_{.caller = Identity::owner(), .operation_id = "op_1"};
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace provost
