// From the claims of an ID token whose signature is good to the person whom they describe.
#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "contract/operator_settings.h"

namespace provost {

// Whether it names one of the provider's audiences, and was not issued to another client.
bool is_addressed_to(const json::object& claims, const OidcSettings& provider);

// When it expires. Throws `unauthenticated` unless it is valid at this time.
Time require_current(const json::object& claims, Time at);

// By the first of the provider's roles that fits, of `tenant` if that is not empty. Nothing if none
// does. Throws `unauthenticated` for a user or groups that cannot be read.
std::optional<Identity> person_in(const json::object& claims, const OidcSettings& provider,
                                  const std::string& tenant);

}  // namespace provost
