// The client's side of the device authorization grant (RFC 8628).
#pragma once

#include <optional>
#include <string>

#include "contract/operator_settings.h"
#include "contract/token.h"
#include "harness/sign_in/issuer.h"

namespace provost {

// One thread uses it at a time.
class DeviceFlow {
 public:
  // Asks the provider for a code.
  DeviceFlow(OidcSettings provider, const Publication& endpoints, Fetch fetch);

  const PendingLogin& login() const { return login_; }

  // The ID token, once the person has confirmed. Asks the provider no more often than it allows.
  // Throws `forbidden` if the person declined, and `unavailable` if asking again may help.
  std::optional<std::string> poll();

 private:
  Fetched post(const std::string& url, http::Fields form) const;

  OidcSettings provider_;
  std::string token_endpoint_;
  Fetch fetch_;
  std::string device_code_;
  PendingLogin login_;
  Time next_poll_;
};

}  // namespace provost
