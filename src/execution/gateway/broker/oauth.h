// Buys an access token by client credentials (RFC 6749 4.4) or token exchange (RFC 8693).
#pragma once

#include <optional>

#include "contract/secret.h"
#include "control/secrets/secret.h"
#include "execution/gateway/broker/fetch.h"

namespace provost {

struct OAuthInputs {
  std::optional<Secret> client_secret;
  std::optional<Secret> subject_token;
};

struct MintedToken {
  Secret token;
  Duration lifetime;  // five minutes, if the server does not say
};

// Throws `unavailable` if trying again may help. Of the reply, an error quotes only the status and
// an `error` code that is a plain word.
MintedToken mint_token(const OAuthSource& source, const OAuthInputs& inputs, const Fetch& fetch);

}  // namespace provost
