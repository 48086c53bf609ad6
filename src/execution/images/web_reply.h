// One HTTP request for an image, by the gateway's way out, with a reply of any length.
#pragma once

#include <memory>
#include <string>

#include "base/http/parser.h"
#include "base/http/url.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/wire.h"
#include "execution/images/image_source.h"

namespace provost {

// Protected destinations are refused whatever it says.
struct WebRequest {
  std::string method;  // GET or HEAD
  http::WebUrl url;
  http::Fields fields;
  bool may_be_private = false;
  bool may_be_plain = false;  // loopback always may
};

// A server on loopback did not speak TLS.
class PlainOnly : public Error {
 public:
  explicit PlainOnly(const std::string& message) : Error(ErrorKind::unavailable, message) {}
};

// Throws `forbidden` for a destination that may not be asked, and `unavailable` if the connection
// fails. Messages name the host alone, since the rest of a URL may be a credential.
class WebReply {
 public:
  // Returns once the head is there.
  WebReply(const WebRequest& request, Facilities& facilities, Leash& leash);

  const http::Head& head() const { return parser_->head().value(); }
  bool is_from_private_address() const { return is_private_; }

  // Use one of these, once, and neither for HEAD.
  void read_body(const ByteSink& sink);
  std::string body(std::size_t largest);

 private:
  void connect(const WebRequest& request, const Host& host, Facilities& facilities);
  void receive();

  std::string server_;
  Leash& leash_;
  std::unique_ptr<SocketWire> socket_;
  std::unique_ptr<Wire> tls_;
  Wire* wire_ = nullptr;
  bool is_private_ = false;
  std::unique_ptr<http::Parser> parser_ = http::Parser::for_reply();
};

}  // namespace provost
