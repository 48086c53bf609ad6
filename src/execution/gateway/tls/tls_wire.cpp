#include "execution/gateway/tls/tls_wire.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/encoding.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::chrono::seconds longest_handshake(30);
constexpr std::size_t largest_batch = 128 * kibibyte;

}  // namespace

struct TlsWire::Callbacks {
  static TlsWire& wire_of(BIO* bio) { return *static_cast<TlsWire*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* buffer, int size) {
    TlsWire& wire = wire_of(bio);
    BIO_clear_retry_flags(bio);
    try {
      const auto count = wire.below_.receive({buffer, static_cast<std::size_t>(size)});
      if (count) {
        wire.has_ended_ = *count == 0;
        return static_cast<int>(*count);
      }
      BIO_set_retry_read(bio);
    } catch (const std::exception&) {
      wire.failure_ = std::current_exception();
    }
    return -1;
  }

  static int write(BIO* bio, const char* bytes, int size) {
    std::string& sealed = wire_of(bio).sealed_;
    // Only a peer that keeps asking for answers and reads none gets this far.
    if (sealed.size() > 8 * largest_batch) {
      return -1;
    }
    sealed.append(bytes, size);
    return size;
  }

  static long control(BIO* bio, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && wire_of(bio).has_ended_) ? 1
                                                                                             : 0;
  }

  static const BIO_METHOD* method() {
    static const std::unique_ptr<BIO_METHOD, decltype(&BIO_meth_free)> shared = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire");
      check_openssl(made != nullptr, "set up TLS");
      BIO_meth_set_read(made, read);
      BIO_meth_set_write(made, write);
      BIO_meth_set_ctrl(made, control);
      return std::unique_ptr<BIO_METHOD, decltype(&BIO_meth_free)>(made, &BIO_meth_free);
    }();
    return shared.get();
  }

  static int choose_protocol(SSL* connection, const unsigned char** chosen, unsigned char* size,
                             const unsigned char* /*offered*/, unsigned /*offered_size*/,
                             void* /*argument*/) {
    const std::string& protocol = wire_of(SSL_get_rbio(connection)).protocol_;
    *chosen = unsigned_bytes(protocol);
    *size = static_cast<unsigned char>(protocol.size());
    return protocol.empty() ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
  }

  static SSL_CTX& answering_context() {
    static const Owned<SSL_CTX> shared = [] {
      Owned<SSL_CTX> made(SSL_CTX_new(TLS_server_method()));
      check_openssl(made && SSL_CTX_set_min_proto_version(made.get(), TLS1_2_VERSION) == 1 &&
                        SSL_CTX_set_ciphersuites(made.get(), cipher_suites) == 1,
                    "set up TLS");
      SSL_CTX_set_options(made.get(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
      SSL_CTX_set_num_tickets(made.get(), 0);
      SSL_CTX_set_session_cache_mode(made.get(), SSL_SESS_CACHE_OFF);
      SSL_CTX_set_alpn_select_cb(made.get(), choose_protocol, nullptr);
      return made;
    }();
    return *shared;
  }
};

TlsWire::TlsWire(Wire& below, SSL_CTX& context) : below_(below), connection_(SSL_new(&context)) {
  BIO* bio = connection_ ? BIO_new(Callbacks::method()) : nullptr;
  check_openssl(bio != nullptr, "set up TLS");
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(connection_.get(), bio, bio);
  // Many peers close without a last alert. HTTP's own framing shows what is cut short.
  SSL_set_options(connection_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_set_read_ahead(connection_.get(), 1);
  SSL_set_default_read_buffer_len(connection_.get(), largest_batch);
}

std::unique_ptr<TlsWire> TlsWire::connect(Wire& below, SSL_CTX& trust, const Host& host,
                                          const std::vector<std::string>& protocols, Leash& leash) {
  auto wire = std::make_unique<TlsWire>(below, trust);
  SSL* connection = wire->connection_.get();
  std::string offer;
  for (const std::string& protocol : protocols) {
    offer.append(1, static_cast<char>(protocol.size())).append(protocol);
  }
  X509_VERIFY_PARAM* wanted = SSL_get0_param(connection);
  X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const char* name = host.text.c_str();
  const bool is_named = host.address ? X509_VERIFY_PARAM_set1_ip_asc(wanted, name) == 1
                                     : X509_VERIFY_PARAM_set1_host(wanted, name, 0) == 1 &&
                                           SSL_set_tlsext_host_name(connection, name) == 1;
  check_openssl(is_named && SSL_set_alpn_protos(connection, unsigned_bytes(offer),
                                                static_cast<unsigned>(offer.size())) == 0,
                "set up TLS");
  SSL_set_connect_state(connection);
  wire->shake_hands(leash);
  const unsigned char* chosen = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(connection, &chosen, &size);
  wire->protocol_.assign(chosen, chosen + size);
  return wire;
}

std::unique_ptr<TlsWire> TlsWire::accept(Wire& below, CertificateAuthority& authority,
                                         const Host& host, std::string protocol, Leash& leash) {
  auto wire = std::make_unique<TlsWire>(below, Callbacks::answering_context());
  SSL* connection = wire->connection_.get();
  wire->protocol_ = std::move(protocol);
  check_openssl(SSL_use_certificate(connection, authority.certificate_for(host).get()) == 1 &&
                    SSL_use_PrivateKey(connection, authority.leaf_key()) == 1,
                "set up TLS");
  SSL_set_accept_state(connection);
  wire->shake_hands(leash);
  return wire;
}

void TlsWire::shake_hands(Leash& leash) {
  const Instant until = instant_in(longest_handshake);
  while (true) {
    ERR_clear_error();
    const int result = SSL_do_handshake(connection_.get());
    if (result != 1 && SSL_get_error(connection_.get(), result) != SSL_ERROR_WANT_READ) {
      fail();
    }
    send_all({}, leash, until);
    if (result == 1) {
      return;
    }
    if (!leash.wait_for(descriptor(), POLLIN, until)) {
      throw WireBroken("the handshake took too long");
    }
  }
}

std::optional<std::size_t> TlsWire::receive_new(std::span<char> buffer) {
  std::size_t total = 0;
  int status = SSL_ERROR_NONE;
  while (total < buffer.size() && status == SSL_ERROR_NONE) {
    // What is at hand goes on at once; asking the socket for more would only delay it.
    if (total > 0 && SSL_has_pending(connection_.get()) == 0) {
      break;
    }
    std::size_t count = 0;
    ERR_clear_error();
    const int result =
        SSL_read_ex(connection_.get(), &buffer[total], buffer.size() - total, &count);
    status = SSL_get_error(connection_.get(), result);
    total += count;
  }
  if (total > 0 || status == SSL_ERROR_ZERO_RETURN) {
    return total;
  }
  if (status != SSL_ERROR_WANT_READ) {
    fail();
  }
  return std::nullopt;
}

std::size_t TlsWire::send(std::string_view bytes) {
  flush();
  std::size_t count = 0;
  if (!bytes.empty() && !has_unsent()) {
    ERR_clear_error();
    if (SSL_write_ex(connection_.get(), bytes.data(), std::min(bytes.size(), largest_batch),
                     &count) != 1) {
      fail();
    }
    flush();
  }
  return count;
}

void TlsWire::end_sending() {
  const bool is_abrupt = model_ != nullptr && model_->has_ended_;
  if (!is_abrupt && (SSL_get_shutdown(connection_.get()) & SSL_SENT_SHUTDOWN) == 0) {
    SSL_shutdown(connection_.get());
    ERR_clear_error();
  }
  flush();
  if (!has_unsent()) {
    below_.end_sending();
  }
}

void TlsWire::flush() {
  sent_ += below_.send(std::string_view(sealed_).substr(sent_));
  if (sent_ == sealed_.size()) {
    sealed_.clear();
    sent_ = 0;
  }
}

void TlsWire::fail() {
  const std::string reason = take_openssl_error();
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  const long verdict = SSL_get_verify_result(connection_.get());
  throw WireBroken(verdict == X509_V_OK ? reason
                                        : std::string("its certificate is not trusted: ") +
                                              X509_verify_cert_error_string(verdict));
}

}  // namespace provost
