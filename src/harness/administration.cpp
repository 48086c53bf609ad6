#include "harness/administration.h"

#include "base/error.h"
#include "base/text.h"
#include "harness/services.h"

namespace provost {
namespace {

void require_administrator(const Identity& caller) {
  if (caller.role != Role::owner && caller.role != Role::admin) {
    throw Error(ErrorKind::forbidden, "only the owner and admins may manage tokens");
  }
}

bool manages(const Identity& caller, const std::string& tenant) {
  return caller.role == Role::owner || caller.tenant == tenant;
}

void require_management(const Identity& caller, const std::string& tenant) {
  require_administrator(caller);
  if (!manages(caller, tenant)) {
    throw Error(ErrorKind::forbidden, "an admin may manage only the tokens of their own tenant");
  }
}

AuditDetails describe(const Identity& caller, const TokenRecord& token) {
  AuditDetails details{{"subject", caller.subject()},
                       {"token_id", token.token_id},
                       {"holder", token.holder.subject()}};
  if (token.expires_at) {
    details["expires_at"] = format_time(*token.expires_at);
  }
  return details;
}

}  // namespace

std::optional<Identity> Administration::authenticate(std::string_view token) const {
  return services_.tokens.authenticate(token, now());
}

IssuedToken Administration::create_token(const Identity& caller, const TokenRequest& request) {
  require_management(caller, request.tenant);
  Transaction transaction = services_.database.begin();
  IssuedToken issued = Tokens::create(transaction, request, now());
  services_.audit.append(transaction, request.tenant, "token.created",
                         describe(caller, issued.record));
  transaction.commit();
  return issued;
}

std::vector<TokenRecord> Administration::list_tokens(
    const Identity& caller, const std::optional<std::string>& tenant) const {
  require_management(caller, tenant.value_or(caller.tenant));
  return services_.tokens.list(caller.role == Role::owner ? tenant : caller.tenant);
}

TokenRecord Administration::revoke_token(const Identity& caller, const std::string& token_id) {
  require_administrator(caller);
  Transaction transaction = services_.database.begin();
  std::optional<TokenRecord> token = services_.tokens.find(token_id);
  if (!token || !manages(caller, token->holder.tenant)) {
    throw Error(ErrorKind::not_found,
                "there is no token with the id " + in_backticks(token_id, 40));
  }
  const Time at = now();
  if (Tokens::revoke(transaction, token_id, at)) {
    token->revoked_at = at;
    services_.audit.append(transaction, token->holder.tenant, "token.revoked",
                           describe(caller, *token));
    transaction.commit();
  }
  return *token;
}

}  // namespace provost
