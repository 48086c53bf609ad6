#include "control/identity/tokens.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/validation.h"
#include "control/policy/delegation.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr Duration longest_ttl = std::chrono::days(3650);
constexpr std::string_view find_by_id = "SELECT record FROM tokens WHERE token_id = $1";
constexpr std::string_view find_by_hash = "SELECT record FROM tokens WHERE token_hash = $1";

void validate_lifetime(std::optional<Duration> ttl) {
  if (ttl && (*ttl <= Duration::zero() || *ttl > longest_ttl)) {
    refuse_input("a token's lifetime must be from 1ms to " + format_duration(longest_ttl));
  }
}

void validate(const TokenRequest& request) {
  validate_name(request.tenant, "the tenant");
  validate_user(request.user);
  if (request.role == Role::owner) {
    refuse_input("no token can have the role `owner`; choose agent, approver or admin");
  }
  if (!request.agent.empty()) {
    validate_name(request.agent, "the agent");
    if (request.role != Role::agent) {
      refuse_input("a token that names an agent must have the role `agent`");
    }
  }
  if (!request.workload.empty()) {
    validate_name(request.workload, "the workload");
  }
  validate_groups(request.groups);
  validate_lifetime(request.ttl);
}

std::vector<TokenRecord> tokens_in(Transaction& transaction, std::string_view sql,
                                   Parameters parameters) {
  std::vector<TokenRecord> tokens;
  transaction.for_each(sql, parameters, [&](const Row& row) {
    tokens.push_back(from_record<TokenRecord>(row.text(0)));
  });
  return tokens;
}

// No text hashes to this.
std::string hash_of_id_token(std::string_view key) {
  return "id-token:" + sha256(key);
}

TokenRecord insert_token(Transaction& transaction, const std::string& hash, Identity holder,
                         Time at, std::optional<Time> expires_at) {
  TokenRecord record{new_id("tok"), std::move(holder), at, expires_at};
  record.holder.token_ids.push_back(record.token_id);
  transaction.execute(
      "INSERT INTO tokens (tenant, token_id, token_hash, record, subject, root_id, ends_at) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7)",
      {record.holder.tenant, record.token_id, hash, to_record(record), record.holder.subject(),
       record.holder.token_ids.front(),
       expires_at ? std::optional(format_time(*expires_at)) : std::nullopt});
  return record;
}

IssuedToken issue_token(Transaction& transaction, Identity holder, Time at,
                        std::optional<Time> expires_at) {
  // 160 random bits cannot be guessed, so a fast hash without salt is enough.
  std::string token = "e2b_" + to_hex(random_bytes(20));
  TokenRecord record = insert_token(transaction, sha256(token), std::move(holder), at, expires_at);
  return {std::move(token), std::move(record)};
}

// Tokens of one subject see each other's operations and environments. So a name stays with whoever
// first gave it, and a token never gets at the work of one that may do more.
void require_own_name(Transaction& transaction, const Identity& holder, Time at) {
  if (holder.agent.empty()) {
    return;
  }
  // None is narrower than an earlier one, so the latest stands for all that have ended.
  for (const TokenRecord& earlier : tokens_in(
           transaction,
           "SELECT record FROM tokens WHERE tenant = $1 AND subject = $2 AND (ends_at > $3 OR "
           "token_id = (SELECT MAX(token_id) FROM tokens WHERE tenant = $1 AND subject = $2))",
           {holder.tenant, holder.subject(), format_time(at)})) {
    const DelegatedScope& scope = earlier.holder.scope;
    const auto refuse = [&](const char* why) {
      throw Error(ErrorKind::conflict, "the agent " + holder.agent + " of " + holder.user + why +
                                           " (" + earlier.token_id + "); choose another name");
    };
    if (earlier.holder.delegators != holder.delegators) {
      refuse(" has its token from somebody else");
    }
    if (find_excess(scope, holder.scope)) {
      refuse(" has had a scope beyond this one");
    }
    if (earlier.is_good(at) && find_excess(holder.scope, scope)) {
      refuse(" still has a token with a narrower scope");
    }
  }
}

void require_room_for_child(Transaction& transaction, const Identity& parent, Time at) {
  if (parent.delegators.size() >= deepest_delegation) {
    throw Error(ErrorKind::forbidden, "a token can be delegated at most " +
                                          count_of(deepest_delegation, "time") + " in a row");
  }
  if (parent.token_ids.empty()) {
    return;
  }
  const auto living = transaction.find_integer(
      "SELECT COUNT(*) FROM tokens WHERE root_id = $1 AND ends_at > $2 AND token_id <> $1",
      {parent.token_ids.front(), format_time(at)});
  if (static_cast<std::size_t>(living.value_or(0)) >= most_delegated_tokens) {
    throw Error(ErrorKind::conflict, count_of(most_delegated_tokens, "token") + " stem from " +
                                         parent.token_ids.front() +
                                         ", which is the limit; revoke one, or let one expire");
  }
}

Time end_of_child(Transaction& transaction, const Identity& parent, std::optional<Duration> ttl,
                  Time at) {
  const Time asked = at + ttl.value_or(default_delegation_ttl);
  if (parent.token_ids.empty()) {
    return asked;
  }
  const std::vector<TokenRecord> found =
      tokens_in(transaction, find_by_id, {parent.token_ids.back()});
  if (found.empty() || !found.front().is_good(at)) {
    throw Error(ErrorKind::unauthenticated, "the token has expired or been revoked");
  }
  const Time limit = found.front().expires_at.value_or(Time::max());
  if (ttl && asked > limit) {
    throw Error(ErrorKind::forbidden,
                "a delegated token cannot outlive its parent, which expires " + format_time(limit) +
                    "; ask for a shorter lifetime");
  }
  return std::min(asked, limit);
}

// The record of a token from before tokens could be delegated lists no ids.
TokenRecord with_own_id(TokenRecord record) {
  if (record.holder.token_ids.empty()) {
    record.holder.token_ids = {record.token_id};
  }
  return record;
}

std::optional<Identity> good_holder(std::optional<TokenRecord> record, Time at) {
  if (!record || !record->is_good(at) || record->holder.role == Role::owner) {
    return std::nullopt;
  }
  return with_own_id(std::move(*record)).holder;
}

}  // namespace

IssuedToken Tokens::create(Transaction& transaction, const Identity& issuer,
                           const TokenRequest& request, Time at) {
  validate(request);
  Identity holder{request.tenant, request.user,     request.role,
                  request.agent,  request.workload, request.groups};
  holder.issuers = issuer.issuers;
  if (issuer.role != Role::owner && std::ranges::count(holder.issuers, issuer.user) == 0) {
    holder.issuers.push_back(issuer.user);
  }
  require_own_name(transaction, holder, at);
  return issue_token(transaction, std::move(holder), at,
                     request.ttl ? std::optional(at + *request.ttl) : std::nullopt);
}

IssuedToken Tokens::delegate(Transaction& transaction, const Identity& parent,
                             const DelegationRequest& request, Time at) {
  validate_name(request.agent, "the agent");
  validate_lifetime(request.ttl);
  Identity child = parent;
  child.role = Role::agent;
  child.signed_in = false;
  child.agent.append(parent.agent.empty() ? "" : "/").append(request.agent);
  child.delegators.push_back(parent.subject());
  child.scope = narrow(parent.scope, request.scope);
  const Time end = end_of_child(transaction, parent, request.ttl, at);
  require_room_for_child(transaction, parent, at);
  require_own_name(transaction, child, at);
  return issue_token(transaction, std::move(child), at, end);
}

IssuedToken Tokens::create_for_person(Transaction& transaction, Identity person, Time at,
                                      Time expires_at) {
  person.signed_in = true;
  return issue_token(transaction, std::move(person), at, expires_at);
}

TokenRecord Tokens::enrol_id_token(Transaction& transaction, std::string_view key, Identity person,
                                   Time at, Time expires_at) {
  person.signed_in = true;
  return insert_token(transaction, hash_of_id_token(key), std::move(person), at, expires_at);
}

std::optional<TokenRecord> Tokens::find_id_token(std::string_view key) const {
  return find_record<TokenRecord>(database_.glance(), find_by_hash, {hash_of_id_token(key)});
}

std::vector<TokenRecord> Tokens::revoke(Transaction& transaction, const TokenRecord& token,
                                        Time at) {
  const std::vector<std::string>& line = token.holder.token_ids;
  std::vector<TokenRecord> revoked =
      tokens_in(transaction,
                "SELECT record FROM tokens WHERE token_id = $1 OR (root_id = $2 AND ends_at > $3) "
                "ORDER BY token_id",
                {token.token_id, line.empty() ? token.token_id : line.front(), format_time(at)});
  std::erase_if(revoked, [&](const TokenRecord& other) {
    return other.revoked_at || (other.token_id != token.token_id &&
                                std::ranges::count(other.holder.token_ids, token.token_id) == 0);
  });
  for (TokenRecord& record : revoked) {
    record.revoked_at = at;
    transaction.execute("UPDATE tokens SET record = $2, ends_at = $3 WHERE token_id = $1",
                        {record.token_id, to_record(record), format_time(at)});
  }
  return revoked;
}

std::optional<Identity> Tokens::authenticate(std::string_view token, Time at) const {
  return good_holder(find_record<TokenRecord>(database_.glance(), find_by_hash, {sha256(token)}),
                     at);
}

std::optional<Identity> Tokens::holder_of(const std::string& token_id, Time at) const {
  return good_holder(find(token_id), at);
}

std::optional<TokenRecord> Tokens::find(const std::string& token_id) const {
  return find_record<TokenRecord>(database_.glance(), find_by_id, {token_id});
}

std::vector<TokenRecord> Tokens::list(const std::optional<std::string>& tenant) const {
  return list_records<TokenRecord>(
      database_.read(),
      "SELECT record FROM tokens WHERE $1 IS NULL OR tenant = $1 ORDER BY token_id", {tenant});
}

AuditDetails describe_token(const Identity& caller, const TokenRecord& token) {
  const Identity& holder = token.holder;
  const bool is_delegated = !holder.delegators.empty();
  AuditDetails details{
      {"subject", caller.subject()},
      {"token_id", token.token_id},
      {"holder", holder.subject()},
      {"user", holder.user},
      {"agent", holder.agent},
      {"workload", holder.workload},
      {"groups", join(holder.groups, ", ")},
      {"signed_in", holder.signed_in ? "true" : ""},
      {"issuers", join(holder.issuers, " ")},
      {"delegators", join(holder.delegators, " ")},
      {"token_ids", is_delegated ? join(holder.token_ids, " ") : ""},
      {"scope", holder.scope.is_narrowed() ? to_json_text(holder.scope, Emit::set_only) : ""},
      {"expires_at", token.expires_at ? format_time(*token.expires_at) : ""}};
  std::erase_if(details, [](const auto& detail) { return detail.second.empty(); });
  return details;
}

}  // namespace provost
