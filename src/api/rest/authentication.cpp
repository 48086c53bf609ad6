#include "api/rest/authentication.h"

#include <unistd.h>

#include "base/http/bearer.h"
#include "base/text.h"

namespace provost::rest {
namespace {

[[noreturn]] void refuse(const std::string& detail) {
  throw http::Problem(401, detail).with_field("WWW-Authenticate", "Bearer");
}

}  // namespace

Identity authenticate(const http::Request& request, const TokenLookup& find_holder) {
  constexpr std::string_view scheme = "Bearer ";
  const std::optional<std::string> credentials = http::credentials_of(request.head);
  if (!credentials && request.peer_uid == geteuid()) {
    return Identity::owner();
  }
  if (!credentials || !http::equal_ignoring_case(credentials->substr(0, scheme.size()), scheme)) {
    refuse(
        "this needs `Authorization: Bearer TOKEN`, or PROVOST_TOKEN for the CLI; "
        "`provost token create` makes a token");
  }
  std::optional<Identity> holder;
  try {
    holder = find_holder(trim(std::string_view(*credentials).substr(scheme.size())));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unauthenticated) {
      refuse(error.what());
    }
    throw;
  }
  if (!holder) {
    refuse("the token is unknown, expired or revoked");
  }
  return std::move(*holder);
}

}  // namespace provost::rest
