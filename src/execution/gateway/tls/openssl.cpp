#include "execution/gateway/tls/openssl.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.h"

namespace provost {

void OpenSslFree::operator()(BIO* bio) const {
  BIO_free(bio);
}

void OpenSslFree::operator()(EVP_PKEY* key) const {
  EVP_PKEY_free(key);
}

void OpenSslFree::operator()(SSL* connection) const {
  SSL_free(connection);
}

void OpenSslFree::operator()(SSL_CTX* context) const {
  SSL_CTX_free(context);
}

void OpenSslFree::operator()(X509* certificate) const {
  X509_free(certificate);
}

std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection was closed";
}

void check_openssl(bool succeeded, std::string_view action) {
  if (!succeeded) {
    throw Error("cannot " + std::string(action) + ": " + take_openssl_error());
  }
}

Owned<BIO> bio_of(std::string_view bytes) {
  return Owned<BIO>(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

}  // namespace provost
