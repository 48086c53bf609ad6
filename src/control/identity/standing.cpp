#include "control/identity/standing.h"

#include "control/stored_record.h"

namespace provost {
namespace {

constexpr std::size_t most_cached_tokens = 10'000;

}  // namespace

Standing::Standing(Database& database, const Tokens& tokens, bool is_shared)
    : database_(database), tokens_(tokens), is_shared_(is_shared) {}

std::optional<Prohibition> Standing::object_to(const Identity& identity) const {
  return judge(identity, now());
}

std::optional<Prohibition> Standing::find_withdrawal(const Identity& identity) const {
  return judge(identity, identity.delegators.empty() ? Time::min() : now());
}

std::optional<Prohibition> Standing::judge(const Identity& identity, Time at) const {
  if (identity.role == Role::agent && tenant(identity.tenant).stopped_at) {
    return Prohibition{"builtin.tenant-stopped", "the agents of the tenant " + identity.tenant +
                                                     " are stopped until `provost tenant resume`"};
  }
  for (const std::string& token_id : identity.token_ids) {
    const Lifetime lifetime = lifetime_of(token_id);
    const auto refuse = [&](const char* rule_id, const char* what) {
      return Prohibition{rule_id,
                         "the token " + token_id + ", under which " + identity.subject() + what};
    };
    if (lifetime.is_revoked) {
      return refuse("builtin.token-revoked", " acts, has been revoked");
    }
    if (lifetime.end <= at) {
      return refuse("builtin.token-expired", " acts, has expired");
    }
  }
  return std::nullopt;
}

std::optional<Standing::Lifetime> Standing::read_lifetime(const std::string& token_id) const {
  const std::optional<TokenRecord> token = tokens_.find(token_id);
  if (!token) {
    return std::nullopt;
  }
  return Lifetime{token->revoked_at.has_value(), token->expires_at.value_or(Time::max())};
}

Standing::Lifetime Standing::lifetime_of(const std::string& token_id) const {
  const Lifetime unknown{.is_revoked = true};
  if (is_shared_) {
    return read_lifetime(token_id).value_or(unknown);
  }
  const std::scoped_lock lock(mutex_);
  if (const auto known = lifetimes_.find(token_id); known != lifetimes_.end()) {
    return known->second;
  }
  const std::optional<Lifetime> lifetime = read_lifetime(token_id);
  if (!lifetime) {
    return unknown;
  }
  if (lifetimes_.size() >= most_cached_tokens) {
    lifetimes_.clear();
  }
  return lifetimes_[token_id] = *lifetime;
}

TenantRecord Standing::read_tenant(const std::string& name) const {
  return find_record<TenantRecord>(database_.read(), "SELECT record FROM tenants WHERE tenant = $1",
                                   {name})
      .value_or(TenantRecord{name});
}

TenantRecord Standing::tenant(const std::string& name) const {
  if (is_shared_) {
    return read_tenant(name);
  }
  const std::scoped_lock lock(mutex_);
  if (const auto known = tenants_.find(name); known != tenants_.end()) {
    return known->second;
  }
  return tenants_[name] = read_tenant(name);
}

void Standing::save(Transaction& transaction, const TenantRecord& tenant) {
  transaction.execute(
      "INSERT INTO tenants (tenant, record) VALUES ($1, $2) "
      "ON CONFLICT (tenant) DO UPDATE SET record = $2",
      {tenant.tenant, to_record(tenant)});
}

void Standing::commit(Transaction& transaction) {
  const std::scoped_lock lock(mutex_);
  lifetimes_.clear();
  tenants_.clear();
  transaction.commit();
}

}  // namespace provost
