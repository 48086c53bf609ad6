// A TLS identity that lasts for one log-in, so that a database user needs no password.
#pragma once

#include <chrono>
#include <string>

#include "base/time.h"
#include "control/secrets/secret.h"

namespace provost {

inline constexpr std::chrono::minutes client_certificate_life{3};

// A new key, its certificate with `user` as the common name, and the authority's certificate, in
// PEM. `authority` holds a key and its certificate in PEM; if not, this throws `invalid`.
Secret issue_client_certificate(const Secret& authority, const std::string& user, Time at = now());

}  // namespace provost
