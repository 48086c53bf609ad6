#include "execution/gateway/tls/client_hello.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.h"

namespace provost {
namespace {

std::optional<std::string_view> extension(SSL* connection, unsigned type) {
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(connection, type, &bytes, &size) != 1) {
    return std::nullopt;
  }
  return std::string_view(reinterpret_cast<const char*>(bytes), size);
}

// Both extensions start with the length of the rest.
bool has_its_length(std::string_view bytes) {
  const auto byte = [&](std::size_t at) {
    return std::size_t{static_cast<unsigned char>(bytes[at])};
  };
  return bytes.size() >= 2 && (byte(0) << 8) + byte(1) == bytes.size() - 2;
}

std::optional<ClientHello> read_hello(SSL* connection) {
  ClientHello hello;
  if (const auto names = extension(connection, TLSEXT_TYPE_server_name)) {
    // Exactly one name: the server might choose another of several.
    if (!has_its_length(*names) || names->size() < 3 || (*names)[2] != TLSEXT_NAMETYPE_host_name ||
        !has_its_length(names->substr(3))) {
      return std::nullopt;
    }
    hello.server_name = names->substr(5);
  }
  const auto list = extension(connection, TLSEXT_TYPE_application_layer_protocol_negotiation);
  for (std::size_t at = 2; list && at < list->size(); at += 1 + hello.protocols.back().size()) {
    hello.protocols.emplace_back(list->substr(at + 1, static_cast<unsigned char>((*list)[at])));
  }
  return hello;
}

int on_hello(SSL* connection, int* /*alert*/, void* /*argument*/) {
  *static_cast<std::optional<ClientHello>*>(SSL_get_app_data(connection)) = read_hello(connection);
  return SSL_CLIENT_HELLO_ERROR;
}

SSL_CTX* listening_context() {
  static const Owned<SSL_CTX> context = [] {
    Owned<SSL_CTX> made(SSL_CTX_new(TLS_server_method()));
    check_openssl(made != nullptr, "set up TLS");
    SSL_CTX_set_client_hello_cb(made.get(), on_hello, nullptr);
    return made;
  }();
  return context.get();
}

}  // namespace

ClientHelloReader::ClientHelloReader() : connection_(SSL_new(listening_context())) {
  check_openssl(connection_ != nullptr, "set up TLS");
  SSL_set_bio(connection_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));
  SSL_set_app_data(connection_.get(), &hello_);
}

std::optional<ClientHello> ClientHelloReader::feed(std::string_view bytes) {
  BIO_write(SSL_get_rbio(connection_.get()), bytes.data(), static_cast<int>(bytes.size()));
  ERR_clear_error();
  const int status = SSL_get_error(connection_.get(), SSL_accept(connection_.get()));
  ERR_clear_error();
  if (!hello_ && status != SSL_ERROR_WANT_READ) {
    throw Error(ErrorKind::invalid, "it starts like TLS, but its ClientHello cannot be read");
  }
  return hello_;
}

}  // namespace provost
