// An engine's HTTP API, with a connection for each request.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/http/client.h"
#include "base/json.h"
#include "base/time.h"
#include "base/tls/connector.h"

namespace provost {

struct WebAnswer {
  http::Head head;
  std::string body;

  bool is_ok() const { return head.status >= 200 && head.status < 300; }
};

// Safe to use from many threads. A server that cannot be reached, or is silent for longer than the
// patience, makes a method throw `unavailable`.
class WebApi {
 public:
  struct Endpoint {
    std::string name;  // for messages, as in "the Docker engine"
    std::function<Descriptor()> connect;
    std::function<http::Fields()> fields;  // of every request, `Host` among them
    std::string path_prefix;
    Duration patience{};
  };
  explicit WebApi(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  // `tls` is used for https://.
  static Endpoint at_url(std::string name, const std::string& url,
                         std::shared_ptr<tls::Connector> tls, std::function<http::Fields()> fields,
                         Duration patience);

  // A body that is null is left out.
  WebAnswer ask(std::string_view method, const std::string& target,
                const json::value& body = {}) const;
  WebAnswer ask(http::OutgoingRequest request, Duration patience = {}) const;
  // Throws, with the server's reason, unless it succeeds. `what` is as in "start the container".
  json::value require(const WebAnswer& answer, const std::string& what) const;

  // For a reply that is read as it comes. `socket` gets a second descriptor of its connection.
  std::unique_ptr<http::Call> begin(http::OutgoingRequest request, Duration patience,
                                    Descriptor* socket = nullptr) const;
  // Throws as require() unless the answer is 101.
  http::Tunnel upgrade(http::OutgoingRequest request, const std::string& what) const;

 private:
  WebAnswer finish(http::Call& call) const;

  Endpoint endpoint_;
};

// For replies that cannot be trusted to have their shape. `pointer` is as in "/status/phase". What
// is missing or of another type is null, or empty.
const json::value& member_below(const json::value& value, std::string_view pointer);
std::string text_below(const json::value& value, std::string_view pointer);
const json::array& items_below(const json::value& value, std::string_view pointer);

}  // namespace provost
