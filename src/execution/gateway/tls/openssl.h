// Owners for OpenSSL's objects, and its errors as Errors.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace provost {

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
