#include "base/tls/connector.h"

#include <future>
#include <utility>

#include <openssl/x509v3.h>

#include "base/files.h"
#include "base/home.h"
#include "base/http/socket.h"
#include "base/ip_address.h"
#include "base/text.h"
#include "base/tls/pump_loop.h"

namespace provost::tls {
namespace {

// A static program may run on another distribution than the one whose path it was built with.
void trust_system_roots(SSL_CTX& context) {
  require(SSL_CTX_set_default_verify_paths(&context) == 1, "load the system's roots");
  if (environment_variable("SSL_CERT_FILE") || status_of(X509_get_default_cert_file())) {
    return;
  }
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (SSL_CTX_load_verify_file(&context, file) == 1) {
      return;
    }
  }
}

Context client_context(const std::optional<std::string>& ca_file) {
  Context context = make_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (!ca_file) {
    trust_system_roots(*context);
    return context;
  }
  if (SSL_CTX_load_verify_file(context.get(), ca_file->c_str()) != 1) {
    throw Error(ErrorKind::invalid, "cannot read certificates in PEM from " + printable(*ca_file) +
                                        ": " + take_failure());
  }
  // So that the file may hold an intermediate, or the server's own certificate.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  return context;
}

void expect_name(SSL& session, const std::string& host) {
  X509_VERIFY_PARAM* expected = SSL_get0_param(&session);
  if (IpAddress::parse(host)) {
    require(X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) == 1, "expect that address");
    return;
  }
  X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  std::string name = host;
  require(X509_VERIFY_PARAM_set1_host(expected, name.data(), name.size()) == 1 &&
              SSL_ctrl(&session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                       name.data()) == 1,
          "expect that name");
}

}  // namespace

struct Connector::Parts {
  explicit Parts(const std::optional<std::string>& ca_file) : context(client_context(ca_file)) {}

  Session new_session() const {
    Session session(SSL_new(context.get()));
    require(session != nullptr, "set up TLS");
    SSL_set_connect_state(session.get());
    return session;
  }

  Descriptor shake_hands(Descriptor connection, Session session, const std::string& name) {
    const auto promise = std::make_shared<std::promise<Descriptor>>();
    std::future<Descriptor> plain = promise->get_future();
    HandshakeOutcome outcome{
        [promise](Descriptor socket) { promise->set_value(std::move(socket)); },
        [promise, name](const std::string& reason) {
          promise->set_exception(
              std::make_exception_ptr(Error("cannot speak TLS with " + name + ": " + reason)));
        }};
    loop.add(std::make_unique<Pump>(std::move(connection), std::move(session), std::move(outcome)));
    return plain.get();
  }

  Context context;
  PumpLoop loop;
};

Connector::Connector(const std::optional<std::string>& ca_file)
    : parts_(std::make_unique<Parts>(ca_file)) {}

Connector::~Connector() = default;

Descriptor Connector::connect(const http::HostPort& server) {
  Session session = parts_->new_session();
  expect_name(*session, server.host);
  return parts_->shake_hands(http::connect_to_host(server), std::move(session), server.text());
}

Descriptor Connector::connect_unverified(Descriptor connection, const std::string& name) {
  Session session = parts_->new_session();
  SSL_set_verify(session.get(), SSL_VERIFY_NONE, nullptr);
  return parts_->shake_hands(std::move(connection), std::move(session), name);
}

}  // namespace provost::tls
