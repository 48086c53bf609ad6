#include "control/identity/tokens.h"

#include "base/encoding.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/units.h"
#include "contract/validation.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr Duration longest_ttl = std::chrono::days(3650);
constexpr std::string_view find_by_id = "SELECT record FROM tokens WHERE token_id = $1";

void validate(const TokenRequest& request) {
  validate_name(request.tenant, "the tenant");
  validate_name(request.user, "the user");
  if (request.role == Role::owner) {
    refuse_input("no token can have the role `owner`; choose agent, approver or admin");
  }
  if (request.ttl && (*request.ttl <= Duration::zero() || *request.ttl > longest_ttl)) {
    refuse_input("a token's lifetime must be from 1ms to " + format_duration(longest_ttl));
  }
}

}  // namespace

IssuedToken Tokens::create(Transaction& transaction, const TokenRequest& request, Time at) {
  validate(request);
  TokenRecord record{.token_id = new_id("tok"),
                     .holder = {request.tenant, request.user, request.role},
                     .created_at = at};
  if (request.ttl) {
    record.expires_at = at + *request.ttl;
  }
  // 160 random bits cannot be guessed, so a fast hash without salt is enough.
  std::string token = "e2b_" + to_hex(random_bytes(20));
  transaction.execute(
      "INSERT INTO tokens (tenant, token_id, token_hash, record) VALUES ($1, $2, $3, $4)",
      {request.tenant, record.token_id, sha256(token), to_record(record)});
  return {std::move(token), std::move(record)};
}

bool Tokens::revoke(Transaction& transaction, const std::string& token_id, Time at) {
  const std::optional<std::string> stored = transaction.find_text(find_by_id, {token_id});
  if (!stored) {
    return false;
  }
  auto record = from_record<TokenRecord>(*stored);
  if (record.revoked_at) {
    return false;
  }
  record.revoked_at = at;
  transaction.execute("UPDATE tokens SET record = $2 WHERE token_id = $1",
                      {token_id, to_record(record)});
  return true;
}

std::optional<Identity> Tokens::authenticate(std::string_view token, Time at) const {
  const auto record = find_record<TokenRecord>(
      database_.read(), "SELECT record FROM tokens WHERE token_hash = $1", {sha256(token)});
  if (!record || record->revoked_at || (record->expires_at && *record->expires_at <= at) ||
      record->holder.role == Role::owner) {
    return std::nullopt;
  }
  return record->holder;
}

std::optional<TokenRecord> Tokens::find(const std::string& token_id) const {
  return find_record<TokenRecord>(database_.read(), find_by_id, {token_id});
}

std::vector<TokenRecord> Tokens::list(const std::optional<std::string>& tenant) const {
  return list_records<TokenRecord>(
      database_.read(),
      "SELECT record FROM tokens WHERE $1 IS NULL OR tenant = $1 ORDER BY token_id", {tenant});
}

}  // namespace provost
