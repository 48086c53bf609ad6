// Where `provost console` listens. All of 127.0.0.0/8 is loopback. An address of its own is one
// that the gateway can refuse on every port, and a site that no published port shares.
#pragma once

#include <string_view>

namespace provost {

inline constexpr std::string_view console_address = "127.74.20.1";
// A browser can give a WebSocket no `Authorization`. It offers this protocol, and beside it the
// prefix with the token in base64url.
inline constexpr std::string_view console_protocol = "provost";
inline constexpr std::string_view bearer_protocol_prefix = "bearer.";

}  // namespace provost
