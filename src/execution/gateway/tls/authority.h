// The certificate authority with which the gateway answers for the hosts that it intercepts. Only
// sandboxes trust it. Safe to use from many threads.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/time.h"
#include "contract/network_rule.h"
#include "execution/gateway/tls/openssl.h"

namespace provost {

class CertificateAuthority {
 public:
  static constexpr std::chrono::days leaf_life{7};

  // Makes the file if it is missing, and anew when its certificate has less than a year left.
  explicit CertificateAuthority(const std::string& file, Time at = now());

  const std::string& certificate_pem() const { return certificate_pem_; }
  EVP_PKEY* leaf_key() const { return leaf_key_.get(); }

  // Valid from a day before `at`, for clocks that are behind, and renewed at half its life.
  Owned<X509> certificate_for(const Host& host, Time at = now());

 private:
  struct Leaf {
    Owned<X509> certificate;
    Time issued_at;
  };

  Owned<EVP_PKEY> key_;
  Owned<X509> certificate_;
  std::string certificate_pem_;
  Owned<EVP_PKEY> leaf_key_;
  std::mutex mutex_;
  std::map<std::string, Leaf> leaves_;
};

}  // namespace provost
