#include "harness/administration.h"

#include "base/error.h"
#include "base/text.h"
#include "control/artifacts/releases.h"
#include "harness/records.h"
#include "harness/services.h"

namespace provost {
namespace {

void require_administrator(const Identity& caller, const std::string& action) {
  if (!is_administrator(caller)) {
    throw Error(ErrorKind::forbidden, "only the owner and admins may " + action);
  }
}

bool manages(const Identity& caller, const std::string& tenant) {
  return caller.role == Role::owner || caller.tenant == tenant;
}

void require_management(const Identity& caller, const std::string& tenant,
                        const std::string& things) {
  require_administrator(caller, "manage " + things);
  if (!manages(caller, tenant)) {
    throw Error(ErrorKind::forbidden,
                "an admin may manage only the " + things + " of their own tenant");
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

bool is_administrator(const Identity& caller) {
  return caller.role == Role::owner || caller.role == Role::admin;
}

std::optional<Identity> Administration::authenticate(std::string_view token) const {
  return services_.tokens.authenticate(token, now());
}

IssuedToken Administration::create_token(const Identity& caller, const TokenRequest& request) {
  require_management(caller, request.tenant, "tokens");
  Transaction transaction = services_.database.begin();
  IssuedToken issued = Tokens::create(transaction, request, now());
  services_.audit.append(transaction, request.tenant, "token.created",
                         describe(caller, issued.record));
  transaction.commit();
  return issued;
}

std::vector<TokenRecord> Administration::list_tokens(
    const Identity& caller, const std::optional<std::string>& tenant) const {
  require_management(caller, tenant.value_or(caller.tenant), "tokens");
  return services_.tokens.list(caller.role == Role::owner ? tenant : caller.tenant);
}

TokenRecord Administration::revoke_token(const Identity& caller, const std::string& token_id) {
  require_administrator(caller, "manage tokens");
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

SecretRecord Administration::set_secret(const Identity& caller, SecretRequest request) {
  if (request.tenant.empty()) {
    request.tenant = caller.tenant;
  }
  require_management(caller, request.tenant, "secrets");
  if (request.binding.vault && caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may set a secret that is read from Vault");
  }
  return services_.secrets.set(caller, request);
}

ListedSecret Administration::remove_secret(const Identity& caller,
                                           const std::optional<std::string>& tenant,
                                           const std::string& name) {
  require_management(caller, tenant.value_or(caller.tenant), "secrets");
  return services_.secrets.remove(caller, tenant.value_or(caller.tenant), name);
}

std::vector<ListedSecret> Administration::list_secrets(
    const Identity& caller, const std::optional<std::string>& tenant) const {
  require_management(caller, tenant.value_or(caller.tenant), "secrets");
  return services_.secrets.list(caller.role == Role::owner ? tenant : caller.tenant);
}

std::vector<SecretOutline> Administration::outline_secrets(
    const Identity& caller, const std::optional<std::string>& tenant) const {
  if (tenant.value_or(caller.tenant) != caller.tenant) {
    throw Error(ErrorKind::forbidden, "only the owner may list the secrets of another tenant");
  }
  std::vector<SecretOutline> outlines;
  for (const ListedSecret& secret : services_.secrets.list(caller.tenant)) {
    outlines.push_back({secret.record.name, secret.record.binding.hosts});
  }
  return outlines;
}

Artifact Administration::release_artifact(const Identity& caller, const std::string& artifact_id) {
  require_administrator(caller, "release an artifact");
  Artifact artifact = Records(services_).artifact(caller, artifact_id);
  if (artifact.scan_status != ScanStatus::contains_secret) {
    throw Error(ErrorKind::conflict, "the artifact " + artifact_id + " is not withheld");
  }
  Transaction transaction = services_.database.begin();
  if (record_release(transaction, caller.tenant, artifact)) {
    services_.audit.append(transaction, caller.tenant, "artifact.released",
                           {{"subject", caller.subject()},
                            {"artifact_id", artifact_id},
                            {"operation_id", artifact.operation_id},
                            {"content_hash", artifact.content_hash},
                            {"secrets", join(artifact.secrets_found, ", ")}});
    transaction.commit();
  }
  return artifact;
}

}  // namespace provost
