// A ticket is a compact JWS (RFC 7515) signed with EdDSA, whose payload is TicketClaims.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/signing.h"
#include "control/policy/ticket_checker.h"

namespace provost {

inline constexpr std::string_view ticket_media_type = "provost-ticket+jwt";

std::string sign_ticket(const TicketClaims& claims, const SigningKey& key);

// Refuses with `malformed` or `bad_signature`. The payload is read only if its signature holds.
std::variant<TicketClaims, TicketRefusal> open_ticket(std::string_view ticket,
                                                      const std::vector<PublicKey>& keys);

// A scope as the claims have it. Spaces and percent signs inside a grant are percent-encoded.
std::string scope_claim(const std::vector<std::string>& grants);

// A time as the claims have it.
std::int64_t seconds_since_1970(Time time);

}  // namespace provost
