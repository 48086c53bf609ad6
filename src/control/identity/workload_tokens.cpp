#include "control/identity/workload_tokens.h"

#include "base/encoding.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/policy/ticket_format.h"

namespace provost {
namespace {

// RFC 8693 4.1: the present actor is outermost, and each earlier one lies within its successor.
json::object actor_claim(const std::string& agents) {
  json::object actor;
  std::string path;
  for (const std::string& name : split(agents, '/')) {
    path.append(path.empty() ? "" : "/").append(name);
    json::object next{{"sub", path}};
    if (!actor.empty()) {
      next["act"] = std::move(actor);
    }
    actor = std::move(next);
  }
  return actor;
}

}  // namespace

WorkloadToken WorkloadTokens::mint(const SecretUse& use, const std::string& audience,
                                   Time at) const {
  const WorkloadTokenSettings settings = settings_();
  if (settings.issuer.empty()) {
    refuse_input("it is a workload token, but config.yaml has no `workload_tokens.issuer`");
  }
  const Identity& caller = use.caller;
  const Time expiry = std::chrono::ceil<std::chrono::seconds>(at + settings.ttl);
  json::object claims{{"jti", to_hex(random_bytes(16))},
                      {"iss", settings.issuer},
                      {"aud", audience},
                      {"sub", caller.user},
                      {"iat", seconds_since_1970(at)},
                      {"exp", seconds_since_1970(expiry)},
                      {"tenant", caller.tenant},
                      {"role", name_of(caller.role)}};
  if (!caller.agent.empty()) {
    claims["act"] = actor_claim(caller.agent);
  }
  for (const auto& [name, value] :
       {std::pair{"workload", &caller.workload}, std::pair{"operation_id", &use.operation_id},
        std::pair{"capability", &use.capability}}) {
    if (!value->empty()) {
      claims[name] = *value;
    }
  }
  // Stock verifiers refuse a `typ` that they do not know.
  const json::object header{{"alg", "EdDSA"}, {"kid", key_.public_key().id()}, {"typ", "JWT"}};
  const std::string signed_part =
      to_base64url(json::serialize(header)) + "." + to_base64url(json::serialize(claims));
  return {signed_part + "." + to_base64url(key_.sign(signed_part)), settings.ttl};
}

std::string discovery_document(const std::string& issuer) {
  const std::string base = issuer.substr(0, issuer.find_last_not_of('/') + 1);
  const auto list = [](std::initializer_list<std::string_view> items) {
    return json::array(items.begin(), items.end());
  };
  return json::serialize(json::object{
      {"issuer", issuer},
      {"jwks_uri", base + "/v1/keys"},
      {"response_types_supported", list({"id_token"})},
      {"subject_types_supported", list({"public"})},
      {"id_token_signing_alg_values_supported", list({"EdDSA"})},
      {"claims_supported", list({"iss", "aud", "sub", "iat", "exp", "jti", "act", "tenant", "role",
                                 "workload", "operation_id", "capability"})}});
}

}  // namespace provost
