#include "execution/images/web_reply.h"

#include <array>

#include "base/http/problem.h"
#include "base/version.h"
#include "control/policy/address_classes.h"
#include "execution/gateway/dialer.h"
#include "execution/gateway/tls/tls_wire.h"

namespace provost {
namespace {

constexpr std::chrono::seconds longest_silence(60);

Route route_to(const Host& host, const WebRequest& request, Facilities& facilities, Leash& leash) {
  const std::uint16_t port = request.url.address.port;
  const DestinationRules rules({.stated_level = NetworkLevel::open}, facilities.edition());
  if (NetworkRuling ruling = rules.judge_name(host, port);
      !ruling.allowed && is_protection(ruling.rule)) {
    throw Denied(std::move(ruling));
  }
  const OwnMachine machine = facilities.own_machine();
  const auto judge = [&](const IpAddress& address) {
    std::optional<NetworkRuling> objection = rules.object_to_address(host, port, address, machine);
    if (objection && !is_protection(objection->rule) && !is_unspecified(address.unwrapped())) {
      objection->reason =
          "its address is private, and neither `registries` nor `network.hosts` in config.yaml "
          "names it";
      return request.may_be_private ? std::nullopt : objection;
    }
    return objection;
  };
  return {host, port, rules.edition(), judge, leash};
}

// What the leash throws to stop the work passes as it is.
void explaining_failure(const std::string& server, const std::function<void()>& work) {
  const auto explained = [&](ErrorKind kind, const Error& error) {
    return Error(kind, "cannot ask " + server + ": " + error.what());
  };
  try {
    work();
  } catch (const PlainOnly&) {
    throw;
  } catch (const WireBroken& error) {
    throw explained(ErrorKind::unavailable, error);
  } catch (const http::Problem& error) {
    throw explained(ErrorKind::unavailable, error);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) {
      throw;
    }
    throw explained(error.kind(), error);
  }
}

}  // namespace

WebReply::WebReply(const WebRequest& request, Facilities& facilities, Leash& leash)
    : server_(request.url.address.text()), leash_(leash) {
  explaining_failure(server_, [&] {
    const http::WebUrl& url = request.url;
    const std::optional<Host> host = Host::parse(url.address.host);
    if (!host || host->text == host_alias) {
      throw Error(ErrorKind::invalid, "that is no host that can be asked");
    }
    connect(request, *host, facilities);
    const bool is_usual_port = url.address.port == (url.is_https ? 443 : 80);
    http::Fields fields{{"Host", host->with_port(is_usual_port ? 0 : url.address.port)},
                        {"User-Agent", "provost/" + std::string(version())},
                        {"Connection", "close"}};
    fields.insert(fields.end(), request.fields.begin(), request.fields.end());
    wire_->send_all(http::format_head(request.method + " " + url.target + " HTTP/1.1", fields),
                    leash_, instant_in(longest_silence));
    while (!parser_->head()) {
      receive();
    }
  });
}

void WebReply::connect(const WebRequest& request, const Host& host, Facilities& facilities) {
  Route route = route_to(host, request, facilities, leash_);
  socket_ = route.dial(leash_);
  socket_->close_in_order();
  wire_ = socket_.get();
  const bool is_on_loopback = route.dialled() && is_loopback(*route.dialled());
  is_private_ = route.dialled() && is_private(*route.dialled());
  if (!request.url.is_https) {
    if (!request.may_be_plain && !is_on_loopback) {
      throw Error(ErrorKind::forbidden,
                  "that would be plain HTTP, which needs `plain_http` under `registries` in "
                  "config.yaml");
    }
    return;
  }
  const auto trust = facilities.trust().upstream(facilities.edition()->rules.network.ca_files);
  try {
    tls_ = TlsWire::connect(*socket_, *trust, host, {}, leash_);
  } catch (const WireBroken& error) {
    const bool has_certificate = std::string(error.what()).find("certificate") != std::string::npos;
    if (is_on_loopback && !has_certificate) {
      throw PlainOnly("cannot ask " + server_ + ": " + error.what());
    }
    throw;
  }
  wire_ = tls_.get();
}

void WebReply::receive() {
  std::array<char, 64 * kibibyte> buffer;
  const std::size_t count = wire_->await_bytes(buffer, leash_, instant_in(longest_silence));
  count == 0 ? parser_->feed_end() : parser_->feed({buffer.data(), count});
  if (count == 0 && !parser_->is_complete()) {
    throw WireBroken("its reply was cut short");
  }
}

void WebReply::read_body(const ByteSink& sink) {
  sink(parser_->take_body());
  while (!parser_->is_complete()) {
    explaining_failure(server_, [&] { receive(); });
    sink(parser_->take_body());
  }
}

std::string WebReply::body(std::size_t largest) {
  std::string text;
  read_body([&](std::string_view bytes) {
    if (text.append(bytes).size() > largest) {
      throw Error(ErrorKind::too_large,
                  "a reply of " + server_ + " is larger than the limit of " + format_size(largest));
    }
  });
  return text;
}

}  // namespace provost
