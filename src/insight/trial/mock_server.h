// An HTTP server on a free port of 127.0.0.1 that plays the outside world and notes who asks.
// A sandbox reaches it under a name that the config's `network.hosts` maps to 127.0.0.1.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/http/message.h"

namespace provost::http {
class Server;
}

namespace provost::trial {

struct MockRequest {
  http::Head head;
  std::string body;

  std::string path() const { return head.target.substr(0, head.target.find('?')); }
  // In its target, its header fields or its body.
  bool mentions(std::string_view text) const;
};

struct MockReply {
  std::string body;
  std::string type = "text/plain";
  int status = 200;
  http::Fields fields;
  bool hangs_up = false;  // the reply is lost
};

class MockServer {
 public:
  // Runs on any thread, and on several at once.
  using Responder = std::function<MockReply(const MockRequest&)>;

  // It answers what serve() has not been told of. Without one, that gets "ok".
  explicit MockServer(Responder responder = {});
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  void serve(const std::string& path, MockReply reply);

  std::uint16_t port() const { return port_; }
  // As in "sink.test:41873".
  std::string address(std::string_view host = "127.0.0.1") const;
  std::string url(std::string_view host, std::string_view target = "/") const;

  std::vector<MockRequest> requests() const;
  bool has_seen(std::string_view text) const;
  void forget_requests();

  // A GET from this process, outside every sandbox. It is noted like any other.
  std::string fetch(const std::string& target) const;

 private:
  MockReply answer(const MockRequest& request);

  Responder responder_;
  mutable std::mutex mutex_;
  std::map<std::string, MockReply> replies_;
  std::vector<MockRequest> requests_;
  std::uint16_t port_ = 0;
  std::unique_ptr<http::Server> server_;
  std::thread thread_;
};

}  // namespace provost::trial
