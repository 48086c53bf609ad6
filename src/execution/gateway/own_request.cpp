#include "execution/gateway/own_request.h"

#include <sys/socket.h>

#include <array>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/http/parser.h"
#include "execution/gateway/tls/tls_wire.h"

namespace provost {
namespace {

constexpr std::size_t longest_body = mebibyte;
constexpr Duration patience = std::chrono::seconds(10);

Owned<SSL_CTX> trust_of(const std::optional<NetworkSetUp>& set_up) {
  Owned<SSL_CTX> trust(SSL_CTX_new(TLS_client_method()));
  check_openssl(trust && SSL_CTX_set_default_verify_paths(trust.get()) == 1, "load the roots");
  SSL_CTX_set_verify(trust.get(), SSL_VERIFY_PEER, nullptr);
  X509_STORE_set_flags(SSL_CTX_get_cert_store(trust.get()), X509_V_FLAG_PARTIAL_CHAIN);
  for (const GatewayFile& file : set_up.value_or(NetworkSetUp()).files) {
    const Owned<BIO> text =
        bio_of(file.name.ends_with(".pem") ? std::string_view(file.content) : "");
    while (const Owned<X509> root{PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)}) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(trust.get()), root.get());
    }
  }
  ERR_clear_error();
  return trust;
}

OwnReply exchange(Wire& wire, const std::string& message, Leash& leash, Instant until) {
  wire.send_all(message, leash, until);
  const std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
  std::array<char, 16 * kibibyte> buffer;
  std::string body;
  while (!parser->is_complete() && body.size() < longest_body) {
    const std::size_t count = wire.await_bytes(buffer, leash, until);
    count == 0 ? parser->feed_end() : parser->feed({buffer.data(), count});
    if (count == 0 && !parser->is_complete()) {
      throw Error("its reply was cut short");
    }
    body += parser->take_body();
  }
  return {parser->head().value(), body.substr(0, longest_body)};
}

}  // namespace

OwnReply get_through(Egress& egress, const OwnRequest& request) {
  const http::WebUrl& url = request.url;
  const Host host = Host::parse(url.address.host).value();
  const bool is_usual_port = url.address.port == (url.is_https ? 443 : 80);
  http::Fields fields{{"Host", host.with_port(is_usual_port ? 0 : url.address.port)},
                      {"User-Agent", "provost"},
                      {"Accept", "application/json, */*;q=0.5"},
                      {"Connection", "close"}};
  fields.insert(fields.end(), request.fields.begin(), request.fields.end());
  const std::string message = http::format_head("GET " + url.target + " HTTP/1.1", fields);

  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
             "make a socket pair");
  SocketWire socket{Descriptor(ends[0])};
  egress.carry({host.text, url.address.port}, Descriptor(ends[1]));

  const Instant until = instant_in(patience);
  Allowance allowance{NetworkPolicy()};
  allowance.expire_at(until);
  Leash leash(allowance);
  if (!url.is_https) {
    return exchange(socket, message, leash, until);
  }
  const Owned<SSL_CTX> trust = trust_of(request.set_up);
  return exchange(*TlsWire::connect(socket, *trust, host, {"http/1.1"}, leash), message, leash,
                  until);
}

}  // namespace provost
