// What the replies of Vault and of token endpoints have in common.
#pragma once

#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "execution/gateway/broker/fetch.h"

namespace provost {

// Empty if the body is no JSON object. The parser's complaint is dropped, as it may quote the body.
json::object members_of(const Fetched& reply);

// For a status that is no success: `unavailable` if trying again may help, and else `invalid`.
ErrorKind kind_of_refusal(int status);

// Whether it can stand in a header: no control characters, and nothing beyond ASCII.
bool is_visible_ascii(std::string_view text);

}  // namespace provost
