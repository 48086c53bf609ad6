#include "harness/administration.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "control/artifacts/releases.h"
#include "harness/records.h"
#include "harness/services.h"
#include "harness/withdrawal.h"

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

void catch_up_on_secrets(Services& services) {
  if (services.replicas.is_shared()) {
    services.secrets.catch_up();
  }
}

bool stems_from(const TokenRecord& token, const Identity& caller) {
  return !caller.token_ids.empty() && token.token_id != caller.token_ids.back() &&
         std::ranges::count(token.holder.token_ids, caller.token_ids.back()) > 0;
}

}  // namespace

std::shared_ptr<const OperatorSettings> latest_settings(Services& services) {
  try {
    services.refresh_policy();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): every proposal and `doctor` report it
  }
  return services.settings();
}

bool is_administrator(const Identity& caller) {
  return caller.role == Role::owner || caller.role == Role::admin;
}

Administration::Administration(Services& services, Harness* harness)
    : services_(services), harness_(harness) {
  if (harness != nullptr) {
    finish_withdrawals(services, *harness);
    expiries_.emplace(services, *harness);
  }
}

std::optional<Identity> Administration::authenticate(std::string_view token) {
  std::optional<Identity> holder = services_.tokens.authenticate(token, now());
  if (!holder) {
    holder = sign_in_.authenticate(token);
  }
  if (const auto objection = holder ? services_.standing.object_to(*holder) : std::nullopt) {
    throw Error(ErrorKind::forbidden, objection->reason);
  }
  if (holder) {
    catch_up_on_secrets(services_);
  }
  return holder;
}

CallerReport Administration::describe_caller(const Identity& caller) const {
  const std::optional<TokenRecord> token =
      caller.token_ids.empty() ? std::nullopt : services_.tokens.find(caller.token_ids.back());
  return {caller.subject(), caller, token ? token->expires_at : std::nullopt};
}

IssuedToken Administration::delegate(const Identity& caller, const DelegationRequest& request) {
  Transaction transaction = services_.database.begin();
  IssuedToken issued = Tokens::delegate(transaction, caller, request, now());
  services_.audit.append(transaction, caller.tenant, "token.delegated",
                         describe_token(caller, issued.record));
  transaction.commit();
  if (expiries_) {
    expiries_->expect(issued.record.expires_at.value_or(Time::max()));
  }
  return issued;
}

std::string Administration::describe_issuer() const {
  const std::string issuer = latest_settings(services_)->workload_tokens.issuer;
  if (issuer.empty()) {
    throw Error(ErrorKind::not_found, "this daemon issues no workload tokens");
  }
  return discovery_document(issuer);
}

IssuedToken Administration::create_token(const Identity& caller, const TokenRequest& request) {
  require_management(caller, request.tenant, "tokens");
  Transaction transaction = services_.database.begin();
  IssuedToken issued = Tokens::create(transaction, caller, request, now());
  services_.audit.append(transaction, request.tenant, "token.created",
                         describe_token(caller, issued.record));
  transaction.commit();
  return issued;
}

std::vector<TokenRecord> Administration::list_tokens(
    const Identity& caller, const std::optional<std::string>& tenant) const {
  require_management(caller, tenant.value_or(caller.tenant), "tokens");
  return services_.tokens.list(caller.role == Role::owner ? tenant : caller.tenant);
}

TokenRecord Administration::revoke_token(const Identity& caller, const std::string& token_id) {
  const std::optional<TokenRecord> token = services_.tokens.find(token_id);
  if (!token || !stems_from(*token, caller)) {
    require_administrator(caller, "manage tokens that were not delegated from their own");
  }
  if (!token || !manages(caller, token->holder.tenant)) {
    throw Error(ErrorKind::not_found,
                "there is no token with the id " + in_backticks(token_id, 40));
  }
  const Withdrawal withdrawal{token->holder.tenant, token_id};
  {
    Transaction transaction = services_.database.begin();
    for (const TokenRecord& revoked : Tokens::revoke(transaction, *token, now())) {
      services_.audit.append(transaction, withdrawal.tenant, "token.revoked",
                             describe_token(caller, revoked));
    }
    note_withdrawal(transaction, withdrawal);
    services_.standing.commit(transaction);
  }
  end_work(withdrawal);
  return services_.tokens.find(token_id).value_or(*token);
}

EndedWork Administration::end_work(const Withdrawal& withdrawal) {
  return harness_ == nullptr ? EndedWork() : carry_out(services_, *harness_, withdrawal);
}

SecretRecord Administration::set_secret(const Identity& caller, SecretRequest request) {
  if (request.tenant.empty()) {
    request.tenant = caller.tenant;
  }
  require_management(caller, request.tenant, "secrets");
  if (request.binding.vault && caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may set a secret that is read from Vault");
  }
  catch_up_on_secrets(services_);
  return services_.secrets.set(caller, request);
}

ListedSecret Administration::remove_secret(const Identity& caller,
                                           const std::optional<std::string>& tenant,
                                           const std::string& name) {
  require_management(caller, tenant.value_or(caller.tenant), "secrets");
  catch_up_on_secrets(services_);
  return services_.secrets.remove(caller, tenant.value_or(caller.tenant), name);
}

std::vector<ListedSecret> Administration::list_secrets(
    const Identity& caller, const std::optional<std::string>& tenant) const {
  require_management(caller, tenant.value_or(caller.tenant), "secrets");
  catch_up_on_secrets(services_);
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
  if (!needs_release(artifact.scan_status)) {
    throw Error(ErrorKind::conflict, "the artifact " + artifact_id + " is not withheld");
  }
  Transaction transaction = services_.database.begin();
  if (record_release(transaction, caller.tenant, artifact)) {
    services_.audit.append(transaction, caller.tenant, "artifact.released",
                           {{"subject", caller.subject()},
                            {"artifact_id", artifact_id},
                            {"operation_id", artifact.operation_id},
                            {"content_hash", artifact.content_hash},
                            {"secrets", join(artifact.secrets_found, ", ")},
                            {"scan_status", std::string(name_of(artifact.scan_status))},
                            {"signatures", join(artifact.findings.signatures, ", ")},
                            {"token_shapes", join(artifact.findings.token_shapes, ", ")},
                            {"problem", artifact.findings.problem.value_or("")}});
    transaction.commit();
  }
  return artifact;
}

}  // namespace provost
