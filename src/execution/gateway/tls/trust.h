// Whom the gateway trusts, and whom programs in a sandbox do. Both are the system's roots and the
// operator's `ca_files`; a sandbox trusts the gateway's authority too. Safe for many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "contract/egress.h"
#include "execution/gateway/tls/openssl.h"

namespace provost {

class Trust {
 public:
  // For connections to servers. Follows changes of the files.
  std::shared_ptr<SSL_CTX> upstream(const std::vector<std::string>& ca_files);

  // A PEM bundle and a Java key store, and the variables by which programs find them.
  static std::vector<GatewayFile> sandbox_files(const std::vector<std::string>& ca_files,
                                                const std::string& authority_pem);
  static std::map<std::string, std::string> sandbox_variables();
  // As sandbox_files(), made anew only when a source has changed.
  std::vector<GatewayFile> cached_sandbox_files(const std::vector<std::string>& ca_files,
                                                const std::string& authority_pem);

 private:
  std::mutex mutex_;
  std::string extra_roots_;
  std::shared_ptr<SSL_CTX> upstream_;
  std::string files_source_;
  std::vector<GatewayFile> files_;
};

}  // namespace provost
