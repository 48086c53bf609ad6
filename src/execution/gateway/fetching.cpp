#include "execution/gateway/fetching.h"

#include <array>

#include "base/http/parser.h"
#include "base/http/url.h"
#include "control/policy/address_classes.h"
#include "execution/gateway/dialer.h"
#include "execution/gateway/tls/tls_wire.h"

namespace provost {
namespace {

constexpr std::size_t largest_reply = mebibyte;

Fetched exchange(Wire& wire, const std::string& message, Leash& leash) {
  const Instant until = instant_in(std::chrono::seconds(30));
  wire.send_all(message, leash, until);
  const std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
  std::array<char, 16 * kibibyte> buffer;
  for (std::size_t total = 0; !parser->is_complete();) {
    const std::size_t count = wire.await_bytes(buffer, leash, until);
    count == 0 ? parser->feed_end() : parser->feed({buffer.data(), count});
    total += count;
    if (total > largest_reply || (count == 0 && !parser->is_complete())) {
      throw Error("its reply was cut short, or is larger than " + format_size(largest_reply));
    }
  }
  return {parser->head()->status, parser->take_body()};
}

}  // namespace

Route route_for_own_request(const Host& host, std::uint16_t port, bool is_operators,
                            Facilities& facilities, Leash& leash) {
  const DestinationRules rules({.stated_level = NetworkLevel::open}, facilities.edition());
  const NetworkRuling ruling = rules.judge_name(host, port);
  if (!is_operators && !ruling.allowed && is_protection(ruling.rule)) {
    throw Denied(ruling);
  }
  const OwnMachine machine = facilities.own_machine();
  const auto judge = [&](const IpAddress& address) {
    const bool is_exempt = is_operators && !is_metadata({"", address});
    return is_exempt ? std::nullopt : rules.object_to_address(host, port, address, machine);
  };
  return {host, port, rules.edition(), judge, leash};
}

Fetched fetch(const FetchRequest& request, Facilities& facilities, Leash& leash) {
  const http::WebUrl url = http::parse_web_url(request.url);
  try {
    const std::optional<Host> host = Host::parse(url.address.host);
    if (!host || (host->text == host_alias && !request.is_operators)) {
      throw Error("that is no host that can be asked");
    }
    const bool is_usual_port = url.address.port == (url.is_https ? 443 : 80);
    http::Fields fields{{"Host", host->with_port(is_usual_port ? 0 : url.address.port)},
                        {"Connection", "close"}};
    fields.insert(fields.end(), request.fields.begin(), request.fields.end());
    if (request.method != "GET") {
      fields.push_back({"Content-Length", std::to_string(request.body.size())});
    }
    const std::string message =
        http::format_head(request.method + " " + url.target + " HTTP/1.1", fields) + request.body;

    const std::unique_ptr<SocketWire> socket =
        route_for_own_request(*host, url.address.port, request.is_operators, facilities, leash)
            .dial(leash);
    socket->close_in_order();
    if (!url.is_https) {
      return exchange(*socket, message, leash);
    }
    const auto trust = facilities.trust().upstream(facilities.edition()->rules.network.ca_files);
    return exchange(*TlsWire::connect(*socket, *trust, *host, {}, leash), message, leash);
  } catch (const Error& error) {
    throw Error(ErrorKind::unavailable, "cannot ask " + url.address.text() + ": " + error.what());
  }
}

std::string post_json(const std::string& url, const std::string& body, Facilities& facilities) {
  Allowance allowance{NetworkPolicy()};
  allowance.expire_at(instant_in(std::chrono::seconds(5)));
  Leash leash(allowance);
  Fetched reply = fetch({"POST", url, {{"Content-Type", std::string(http::json_type)}}, body, true},
                        facilities, leash);
  if (reply.status != 200) {
    throw Error("it answered " + std::to_string(reply.status));
  }
  return std::move(reply.body);
}

}  // namespace provost
