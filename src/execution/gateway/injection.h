// Puts a secret's value where a request has its placeholder, and changes nothing else.
#pragma once

#include <string_view>

#include "contract/secret.h"
#include "control/secrets/secret.h"
#include "execution/gateway/relay/relay.h"

namespace provost {

// Anywhere in the target, the fields or what it has of the body, also inside Basic credentials.
bool has_placeholder(const HttpRequest& request, std::string_view placeholder);

// Whether it has something of a placeholder's form there.
bool has_any_placeholder(const HttpRequest& request);

// The base64 text of each Basic credential that holds the value.
std::vector<std::string> basic_forms_of(const HttpRequest& request, const Secret& value);

// Only in the binding's own headers and query keys. False if the placeholder is in none of those.
// Throws `invalid` if the value has bytes that a header cannot carry.
bool inject(HttpRequest& request, std::string_view placeholder, const SecretBinding& binding,
            const Secret& value);

// As in `password`, `user[passwd]` and `newPassword2`, but not `password_hint`.
bool is_named_like_password(std::string_view field);

// Only where it is the whole value of a field that `is_own`, in a whole body. False if there is no
// such place. Throws `invalid` if the body cannot carry the value, or has too many places for it.
bool inject_into_body(HttpRequest& request, std::string_view placeholder,
                      const std::function<bool(const std::string&)>& is_own, const Secret& value);

}  // namespace provost
