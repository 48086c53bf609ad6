#include "execution/gateway/packages/registry_client.h"

#include <array>

#include "base/http/parser.h"
#include "base/text.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/packages/dialect.h"
#include "execution/gateway/relay/coding.h"

namespace provost {
namespace {

constexpr int most_registry_redirects = 5;
// A mirror may first have to fetch the file itself.
constexpr Duration longest_registry_silence = std::chrono::minutes(2);

}  // namespace

RegistryReply RegistryClient::get(const RegistryRequest& request) {
  RegistryReply reply{.url = request.url};
  for (int redirects = 0; redirects <= most_registry_redirects; ++redirects) {
    const PackageUrl url(reply.url);
    try {
      reply.head = ask(url, request);
    } catch (const Error& error) {
      disconnect();
      if (dynamic_cast<const Denied*>(&error) != nullptr ||
          dynamic_cast<const Ended*>(&error) != nullptr) {
        throw;
      }
      throw Error(ErrorKind::unavailable,
                  "cannot get it from " + url.authority() + ": " + error.what());
    }
    const std::string next = resolve_web_link(reply.url, reply.head.field("Location").value_or(""));
    if (reply.head.status / 100 != 3 || next.empty()) {
      return reply;
    }
    if (url.is_https && !next.starts_with("https:")) {
      throw Error(ErrorKind::unavailable, url.authority() + " redirects from HTTPS to plain HTTP");
    }
    reply.url = next;
  }
  throw Error(ErrorKind::unavailable, "the registry redirects too often");
}

Traffic RegistryClient::traffic() const {
  const Traffic present = socket_ ? socket_->traffic() : Traffic();
  return {earlier_.sent + present.sent, earlier_.received + present.received};
}

void RegistryClient::connect(const PackageUrl& url, bool is_operators) {
  Facilities& facilities = warrant_.facilities;
  Route route = route_for_own_request(url.host, url.port, is_operators, facilities, leash_);
  if (auto objection = warrant_.rules()->object_to_range(url.host, url.port, route.passed())) {
    throw Denied(std::move(*objection));
  }
  // Proxies commonly allow CONNECT to port 443 alone.
  plain_proxy_ = !url.is_https && url.port == 80 ? route.proxy() : std::nullopt;
  socket_ = plain_proxy_ ? route.dial_next_hop(leash_) : route.dial(leash_);
  socket_->close_in_order();
  if (url.is_https) {
    const auto trust = facilities.trust().upstream(facilities.edition()->rules.network.ca_files);
    tls_ = TlsWire::connect(*socket_, *trust, url.host, {"http/1.1"}, leash_);
  }
}

void RegistryClient::disconnect() {
  earlier_ = traffic();
  origin_.clear();
  tls_.reset();
  socket_.reset();
}

http::Head RegistryClient::ask(const PackageUrl& url, const RegistryRequest& request) {
  const UpstreamAccess access = request.access(url);
  const std::string origin = url.origin() + (access.is_operators ? " trusted" : "");
  while (true) {
    const bool is_fresh = origin != origin_;
    if (is_fresh) {
      disconnect();
      connect(url, access.is_operators);
      origin_ = origin;
    }
    http::Fields fields{{"Host", url.authority()},
                        {"User-Agent", "provost"},
                        {"Accept", request.accept},
                        {"Accept-Encoding", request.may_be_compressed ? "gzip" : "identity"}};
    if (!access.authorization.empty()) {
      fields.push_back({"Authorization", access.authorization});
    }
    if (plain_proxy_ && !plain_proxy_->authorization.empty()) {
      fields.push_back({"Proxy-Authorization", plain_proxy_->authorization});
    }
    const std::string line = "GET " + (plain_proxy_ ? url.origin() : "") + url.target + " HTTP/1.1";
    if (std::optional<http::Head> head = exchange(http::format_head(line, fields), request)) {
      return std::move(*head);
    }
    disconnect();
    if (is_fresh) {
      throw Error("it gave no answer");
    }
  }
}

std::optional<http::Head> RegistryClient::exchange(const std::string& message,
                                                   const RegistryRequest& request) {
  Wire& wire = tls_ ? static_cast<Wire&>(*tls_) : *socket_;
  const std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
  std::unique_ptr<Decoder> decoder;
  std::array<char, 64 * kibibyte> buffer;
  const auto receive = [&] {
    return wire.await_bytes(buffer, leash_, instant_in(longest_registry_silence));
  };
  std::size_t count = 0;
  try {
    wire.send_all(message, leash_, instant_in(longest_registry_silence));
    count = receive();
  } catch (const WireBroken&) {
    return std::nullopt;
  }
  if (count == 0) {
    return std::nullopt;
  }
  for (; !parser->is_complete(); count = parser->is_complete() ? 0 : receive()) {
    count == 0 ? parser->feed_end() : parser->feed({buffer.data(), count});
    if (count == 0 && !parser->is_complete()) {
      throw Error("its reply was cut short");
    }
    const std::string body = parser->take_body();
    if (body.empty() || parser->head()->status != 200) {
      continue;
    }
    if (!decoder && request.may_be_compressed) {
      decoder =
          make_decoder(lower_case(parser->head()->field("Content-Encoding").value_or("none")));
    }
    decoder ? decoder->feed(body, request.sink) : request.sink(body);
  }
  http::Head head = parser->head().value();
  if (!head.keep_alive) {
    disconnect();
  }
  return head;
}

}  // namespace provost
