// The routes for secrets. None of them gives a value back.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/administration.h"

namespace provost::rest {
namespace {

void set_secret(Call& call) {
  call.reply(call.backend.administration.set_secret(call.caller, call.body<SecretRequest>()), 201);
}

void list_secrets(Call& call) {
  const Administration& administration = call.backend.administration;
  const std::optional<std::string> tenant = call.query.text("tenant");
  if (is_administrator(call.caller)) {
    call.reply(administration.list_secrets(call.caller, tenant));
  } else {
    call.reply(administration.outline_secrets(call.caller, tenant));
  }
}

void remove_secret(Call& call) {
  call.reply(
      call.backend.administration.remove_secret(call.caller, call.query.text("tenant"), call.id));
}

}  // namespace

std::vector<Route> secret_routes() {
  return {
      {"POST", "/v1/secrets", set_secret},
      {"GET", "/v1/secrets", list_secrets, {"tenant"}},
      {"DELETE", "/v1/secrets/{id}", remove_secret, {"tenant"}},
  };
}

}  // namespace provost::rest
