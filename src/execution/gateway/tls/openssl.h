// Owners for OpenSSL's objects, and its errors as Errors.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace provost {

// Of TLS 1.3, with the cheapest first, as browsers have them.
inline constexpr const char* cipher_suites =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";

struct OpenSslFree {
  void operator()(BIO* bio) const;
  void operator()(EVP_PKEY* key) const;
  void operator()(SSL* connection) const;
  void operator()(SSL_CTX* context) const;
  void operator()(X509* certificate) const;
};

template <class Object>
using Owned = std::unique_ptr<Object, OpenSslFree>;

// The reason of this thread's first pending error. Clears them all.
std::string take_openssl_error();

// Throws "cannot ACTION: reason" unless `succeeded`.
void check_openssl(bool succeeded, std::string_view action);

// Reads from `bytes`, which must outlive it.
Owned<BIO> bio_of(std::string_view bytes);

}  // namespace provost
