// An OpenSSH user certificate (PROTOCOL.certkeys) for one log-in: one principal, one command, one
// minute, and no terminal or forwarding.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/time.h"
#include "execution/gateway/ssh/ssh_key.h"

namespace provost {

inline constexpr std::chrono::seconds user_certificate_life{60};

struct CertificateTerms {
  std::string principal;
  std::string key_id;  // the server logs it
  std::string command;
};

// The certificate's blob, for the public blob of an Ed25519 key.
std::string issue_user_certificate(const SshKey& authority, std::string_view public_blob,
                                   const CertificateTerms& terms, Time at = now());

}  // namespace provost
