// What both versions of HTTP do with a request before it goes on, and with one that does not.
#pragma once

#include <optional>
#include <string>

#include "base/units.h"
#include "execution/gateway/relay/relay.h"

namespace provost {

// For the head of a request or a reply, and again for its trailers.
inline constexpr std::size_t largest_relayed_head = 64 * kibibyte;

// Asks the guard, and leaves the request as the server is to get it.
std::optional<HttpRefusal> admit_request(HttpGuard& guard, HttpRequest& request);

// The guard never sees trailers, so they lose the fields that could route or frame a request.
void restrict_request_trailers(http::Fields& trailers);

// A reply of the relay's own making. Tells the guard the reason.
HttpRefusal note_refusal(HttpGuard& guard, int status, const std::string& reason);

// Reasons: for a head above the limit in `message`, and for an UnreadableReply.
std::string head_too_large(std::string_view message);
std::string withholding_reason(const std::exception& fault);

// The type and length of a refusal's text, with names in lower case.
http::Fields refusal_fields(const HttpRefusal& refusal);

}  // namespace provost
