#include "api/rest/identity_routes.h"

#include "api/rest/bodies.h"
#include "api/rest/call.h"
#include "harness/administration.h"

namespace provost::rest {
namespace {

void show_caller(Call& call) {
  call.reply(call.backend.administration.describe_caller(call.caller));
}

void delegate_token(Call& call) {
  call.reply(call.backend.administration.delegate(call.caller, call.body<DelegationRequest>()),
             201);
}

void list_tenants(Call& call) {
  call.reply(call.backend.administration.list_tenants(call.caller));
}

void stop_tenant(Call& call) {
  const bool has_body = !call.exchange.request().body.empty();
  call.reply(call.backend.administration.stop_tenant(
      call.caller, call.id, has_body ? call.body<StopRequest>() : StopRequest()));
}

void resume_tenant(Call& call) {
  call.reply(call.backend.administration.resume_tenant(call.caller, call.id));
}

void start_login(Call& call) {
  SignIn& sign_in = call.backend.administration.sign_in();
  call.reply(sign_in.start_login(call.query.text("tenant").value_or("")), 201);
}

void finish_login(Call& call) {
  if (const auto issued = call.backend.administration.sign_in().finish_login(call.id)) {
    call.reply(*issued, 201);
  } else {
    call.reply(UnconfirmedLogin(), 202);
  }
}

void describe_issuer(Call& call) {
  call.exchange.reply(200, http::json_type, call.backend.administration.describe_issuer() + "\n");
}

}  // namespace

std::vector<Route> identity_routes() {
  return {
      {"GET", "/v1/identity", show_caller},
      {"POST", "/v1/tokens/delegate", delegate_token},
      {"GET", "/v1/tenants", list_tenants},
      {"POST", "/v1/tenants/{id}/stop", stop_tenant},
      {"POST", "/v1/tenants/{id}/resume", resume_tenant},
      {"POST", "/v1/login", start_login, {"tenant"}, Access::anybody},
      {"POST", "/v1/login/{id}", finish_login, {}, Access::anybody},
      {"GET", "/.well-known/openid-configuration", describe_issuer, {}, Access::anybody},
  };
}

}  // namespace provost::rest
