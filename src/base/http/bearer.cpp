#include "base/http/bearer.h"

#include "base/console_address.h"
#include "base/encoding.h"
#include "base/text.h"

namespace provost::http {

std::optional<std::string> credentials_of(const Head& request) {
  if (std::optional<std::string> given = request.field("Authorization")) {
    return given;
  }
  const std::string protocols = request.field("Sec-WebSocket-Protocol").value_or("");
  for (const std::string_view item : split(protocols, ',')) {
    if (const std::string_view protocol = trim(item);
        protocol.starts_with(bearer_protocol_prefix)) {
      return "Bearer " +
             from_base64url(protocol.substr(bearer_protocol_prefix.size())).value_or("");
    }
  }
  return std::nullopt;
}

}  // namespace provost::http
