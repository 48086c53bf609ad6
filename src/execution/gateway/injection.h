// Puts a secret's value where a request has its placeholder, and changes nothing else.
#pragma once

#include <string_view>

#include "contract/secret.h"
#include "control/secrets/secret.h"
#include "execution/gateway/relay/relay.h"

namespace provost {

// Anywhere in the target or the fields, also inside Basic credentials.
bool has_placeholder(const HttpRequest& request, std::string_view placeholder);

// Only in the binding's own headers and query keys. False if the placeholder is in none of those.
// Throws `invalid` if the value has bytes that a header cannot carry.
bool inject(HttpRequest& request, std::string_view placeholder, const SecretBinding& binding,
            const Secret& value);

}  // namespace provost
