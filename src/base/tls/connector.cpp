#include "base/tls/connector.h"

#include <future>
#include <utility>

#include <openssl/pem.h>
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

using Memory = std::unique_ptr<BIO, decltype(&BIO_free)>;

Memory memory_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), &BIO_free};
}

std::vector<std::shared_ptr<X509>> certificates_of(const std::string& pem) {
  std::vector<std::shared_ptr<X509>> found;
  const Memory text = memory_of(pem);
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)) {
    found.emplace_back(next, &X509_free);
  }
  take_failure();  // the end of the text
  require(!found.empty(), "read a certificate in PEM");
  return found;
}

void show_certificate(SSL_CTX& context, const Connector::Material& material) {
  const auto chain = certificates_of(material.certificate);
  const std::shared_ptr<EVP_PKEY> key(PEM_read_bio_PrivateKey(
                                          memory_of(material.key).get(), nullptr,
                                          [](char*, int, int, void*) { return 0; }, nullptr),
                                      &EVP_PKEY_free);
  require(key && SSL_CTX_use_certificate(&context, chain.front().get()) == 1 &&
              SSL_CTX_use_PrivateKey(&context, key.get()) == 1,
          "use the client's certificate and key");
  for (const std::shared_ptr<X509>& issuer : std::span(chain).subspan(1)) {
    require(SSL_CTX_ctrl(&context, SSL_CTRL_CHAIN_CERT, 1, issuer.get()) == 1,
            "use the client's chain");
  }
}

Context client_context(const Connector::Material& material) {
  Context context = make_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (material.roots.empty()) {
    trust_system_roots(*context);
  } else {
    X509_STORE* store = SSL_CTX_get_cert_store(context.get());
    for (const std::shared_ptr<X509>& root : certificates_of(material.roots)) {
      X509_STORE_add_cert(store, root.get());
    }
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (!material.certificate.empty()) {
    show_certificate(*context, material);
  }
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
  explicit Parts(Context made) : context(std::move(made)) {}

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
    : parts_(std::make_unique<Parts>(client_context(ca_file))) {}

Connector::Connector(const Material& material)
    : parts_(std::make_unique<Parts>(client_context(material))) {}

Connector::~Connector() = default;

Descriptor Connector::connect(const http::HostPort& server) {
  return connect(server, server.host);
}

Descriptor Connector::connect(const http::HostPort& server, const std::string& name) {
  Session session = parts_->new_session();
  expect_name(*session, name);
  return parts_->shake_hands(http::connect_to_host(server), std::move(session), server.text());
}

Descriptor Connector::connect_unverified(Descriptor connection, const std::string& name) {
  Session session = parts_->new_session();
  SSL_set_verify(session.get(), SSL_VERIFY_NONE, nullptr);
  return parts_->shake_hands(std::move(connection), std::move(session), name);
}

}  // namespace provost::tls
