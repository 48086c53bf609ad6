// One blocking HTTP/1.1 request on a connection of its own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/http/message.h"
#include "base/http/parser.h"
#include "base/http/url.h"

namespace provost::http {

struct OutgoingRequest {
  std::string_view method;
  std::string target;
  Fields fields;  // all but Content-Length
  std::string_view body;
  // In place of `body`, for one that is sent as it is made. It is cut off by an early reply.
  std::function<void(const std::function<void(std::string_view)>&)> write_body;
  std::optional<Duration> patience;  // with a server that takes nothing of the head and `body`
};

// A connection after a 101 reply.
struct Tunnel {
  Descriptor socket;
  std::string received;  // bytes of the new protocol that came with the reply
};

// Every method throws ConnectionLost if the reply is cut short.
class Call {
 public:
  // Sends the request and reads the head of the reply. `socket` must be blocking.
  Call(Descriptor socket, OutgoingRequest request);

  const Head& head() const { return head_; }

  // Use one of these three, once.
  void read_body(const std::function<void(std::string_view)>& sink);
  std::string body();
  Tunnel take_over();

 private:
  void send_chunks(const OutgoingRequest& request);
  void receive();

  Descriptor socket_;
  std::unique_ptr<Parser> parser_ = Parser::for_reply();
  Head head_;
};

}  // namespace provost::http
