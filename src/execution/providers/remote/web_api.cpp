#include "execution/providers/remote/web_api.h"

#include <sys/socket.h>

#include <fmt/format.h>

#include "base/http/socket.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t longest_web_answer = 256 * mebibyte;

void set_patience(int socket, Duration patience) {
  const timeval wait{patience.count() / 1000, patience.count() % 1000 * 1000};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
}

std::string reason_in(const WebAnswer& answer) {
  std::string reason;
  try {
    reason = text_below(parse_json(answer.body, "the answer"), "/message");
  } catch (const Error&) {
    reason.clear();
  }
  return abbreviate(printable(trim(reason.empty() ? answer.body : reason)), 600);
}

}  // namespace

WebApi::Endpoint WebApi::at_url(std::string name, const std::string& url,
                                std::shared_ptr<tls::Connector> tls,
                                std::function<http::Fields()> fields, Duration patience) {
  const http::ServerUrl server = http::parse_server_url(url);
  const bool has_usual_port = server.address.port == (server.is_https ? 443 : 80);
  const std::string address = server.address.text();
  return {std::move(name),
          [server, tls = std::move(tls)] {
            return server.is_https ? tls->connect(server.address)
                                   : http::connect_to_host(server.address);
          },
          [host = has_usual_port ? address.substr(0, address.rfind(':')) : address,
           fields = std::move(fields)] {
            http::Fields all = fields();
            all.push_back({"Host", host});
            return all;
          },
          server.path_prefix, patience};
}

std::unique_ptr<http::Call> WebApi::begin(http::OutgoingRequest request, Duration patience,
                                          Descriptor* socket) const {
  std::ranges::move(endpoint_.fields(), std::back_inserter(request.fields));
  request.target.insert(0, endpoint_.path_prefix);
  request.patience = patience;
  try {
    Descriptor connection = endpoint_.connect();
    set_patience(connection.get(), patience);
    if (socket != nullptr) {
      *socket = duplicate(connection.get());
    }
    return std::make_unique<http::Call>(std::move(connection), std::move(request));
  } catch (const Error& error) {
    throw Error(ErrorKind::unavailable, endpoint_.name + " does not answer: " + error.what());
  }
}

WebAnswer WebApi::finish(http::Call& call) const {
  WebAnswer answer{call.head()};
  try {
    call.read_body([&](std::string_view bytes) {
      if (answer.body.append(bytes).size() > longest_web_answer) {
        throw Error("its answer has no end");
      }
    });
  } catch (const Error& error) {
    throw Error(ErrorKind::unavailable, endpoint_.name + " does not answer: " + error.what());
  }
  return answer;
}

WebAnswer WebApi::ask(std::string_view method, const std::string& target,
                      const json::value& body) const {
  if (body.is_null()) {
    return ask({method, target});
  }
  const std::string text = json::serialize(body);
  return ask({method, target, {{"Content-Type", std::string(http::json_type)}}, text});
}

WebAnswer WebApi::ask(http::OutgoingRequest request, Duration patience) const {
  return finish(*begin(std::move(request), std::max(patience, endpoint_.patience)));
}

json::value WebApi::require(const WebAnswer& answer, const std::string& what) const {
  const int status = answer.head.status;
  if (!answer.is_ok()) {
    throw Error(
        status >= 500 || status == 429 ? ErrorKind::unavailable : ErrorKind::internal,
        fmt::format("{} did not {} ({}): {}", endpoint_.name, what, status, reason_in(answer)));
  }
  return trim(answer.body).empty() ? json::value()
                                   : parse_json(answer.body, "the answer of " + endpoint_.name);
}

http::Tunnel WebApi::upgrade(http::OutgoingRequest request, const std::string& what) const {
  request.fields.push_back({"Connection", "Upgrade"});
  const std::unique_ptr<http::Call> call = begin(std::move(request), endpoint_.patience);
  if (call->head().status != 101) {
    require(call->head().status < 300 ? WebAnswer{{.status = 400}, "it did not upgrade"}
                                      : finish(*call),
            what);
  }
  return call->take_over();
}

const json::value& member_below(const json::value& value, std::string_view pointer) {
  static const json::value nothing;
  std::error_code missing;
  const json::value* found = value.find_pointer(pointer, missing);
  return found == nullptr ? nothing : *found;
}

std::string text_below(const json::value& value, std::string_view pointer) {
  const json::string* text = member_below(value, pointer).if_string();
  return text == nullptr ? "" : std::string(*text);
}

const json::array& items_below(const json::value& value, std::string_view pointer) {
  static const json::array none;
  const json::array* items = member_below(value, pointer).if_array();
  return items == nullptr ? none : *items;
}

}  // namespace provost
