#include "control/secrets/secret_store.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/audit/audit_log.h"
#include "control/stored_record.h"

namespace provost {
namespace {

// A value that is masked although it is not stored.
struct LooseValue {
  std::string name;
  std::shared_ptr<const Secret> value;
  // Shared by all who were given the value, and by nobody else.
  std::weak_ptr<const Secret> holders;
};

struct StoredRow {
  std::string name;
  std::string sealed_value;
  std::string record;
};

// The record has the id, the binding and the expiry, so a value that was moved to another row, or
// whose hosts were edited in the database, does not open.
std::string context_of(const std::string& tenant, const StoredRow& row) {
  return tenant + '\0' + row.name + '\0' + row.record;
}

std::shared_ptr<const OpenSecret> unseal_row(const std::string& tenant, const StoredRow& row,
                                             const SealingKey& key) {
  std::optional<Secret> value = key.unseal(row.sealed_value, context_of(tenant, row));
  if (!value) {
    throw Error("it was altered, or sealed with another key; set it again");
  }
  return std::make_shared<const OpenSecret>(
      OpenSecret{from_record<SecretRecord>(row.record), std::move(*value)});
}

// Drops the oldest that nobody holds.
void keep_newest(std::vector<LooseValue>& values, ValueLimit limit) {
  std::size_t bytes = 0;
  for (const LooseValue& loose : values) {
    bytes += loose.value->reveal().size();
  }
  auto loose = values.begin();
  while (loose != values.end() && (values.size() > limit.count || bytes > limit.bytes)) {
    if (loose->holders.expired()) {
      bytes -= loose->value->reveal().size();
      loose = values.erase(loose);
    } else {
      ++loose;
    }
  }
}

AuditDetails describe(const Identity& caller, const SecretRecord& record) {
  const SecretBinding& binding = record.binding;
  AuditDetails details{{"subject", caller.subject()},
                       {"name", record.name},
                       {"secret_id", record.secret_id},
                       {"hosts", join(binding.hosts, ", ")},
                       {"hosts_by_policy", binding.hosts_by_policy ? "true" : ""},
                       {"headers", join(binding.headers, ", ")},
                       {"query_keys", join(binding.query_keys, ", ")},
                       {"fields", join(binding.fields, ", ")},
                       {"plain_http", binding.plain_http ? "true" : ""},
                       {"vault", binding.vault.value_or("")},
                       {"token_url", binding.oauth ? binding.oauth->token_url : ""},
                       {"users", join(binding.users, ", ")},
                       {"groups", join(binding.groups, ", ")},
                       {"capabilities", join(binding.capabilities, ", ")},
                       {"workload_audience", binding.workload_audience.value_or("")},
                       {"expires_at", record.expires_at ? format_time(*record.expires_at) : ""}};
  std::erase_if(details, [](const auto& detail) { return detail.second.empty(); });
  return details;
}

std::int64_t news_in(Database& database) {
  return database.read().find_integer("SELECT news FROM lease").value_or(0);
}

void note_news(Transaction& transaction) {
  transaction.execute("UPDATE lease SET news = news + 1");
}

std::string missing_key(const std::string& key_file) {
  return key_file + " is missing; restore it and restart the daemon, or remove every secret of " +
         "every tenant and revoke every profile to have a new key made, which opens nothing that "
         "was sealed before";
}

}  // namespace

// Never changed once it is published, so readers need no lock.
struct SecretStore::Tenant {
  std::map<std::string, std::shared_ptr<const OpenSecret>> secrets;
  std::map<std::string, std::string> damage;
  std::vector<LooseValue> former;      // oldest first
  std::vector<LooseValue> remembered;  // oldest first
  SharedPatterns patterns;
  std::int64_t news = 0;  // it has at least the changes up to this one

  void retire(const std::string& name) {
    damage.erase(name);
    const auto old = secrets.find(name);
    if (old == secrets.end()) {
      return;
    }
    const Secret& value = old->second->value;
    if (!value.reveal().empty()) {
      std::erase_if(former,
                    [&](const LooseValue& same) { return same.value->reveal() == value.reveal(); });
      former.push_back({name, std::make_shared<const Secret>(value)});
      keep_newest(former, former_values_limit);
    }
    secrets.erase(old);
  }

  void require_within_limit(const std::string& tenant) const {
    std::size_t bytes = 0;
    for (const auto& [name, secret] : secrets) {
      bytes += secret->value.reveal().size();
    }
    if (secrets.size() + damage.size() > secrets_limit.count || bytes > secrets_limit.bytes) {
      throw Error(ErrorKind::conflict, "the tenant " + tenant + " would be over the limit of " +
                                           count_of(secrets_limit.count, "secret") + ", or of " +
                                           format_size(secrets_limit.bytes) +
                                           " for all their values; remove one first");
    }
  }

  std::vector<NamedValue> all_values() const {
    std::vector<NamedValue> all;
    for (const auto& [name, secret] : secrets) {
      if (secret->record.binding.has_stored_value()) {
        all.push_back({name, std::string(secret->value.reveal())});
      }
    }
    for (const auto* values : {&remembered, &former}) {
      for (const LooseValue& loose : *values) {
        all.push_back({loose.name, std::string(loose.value->reveal())});
      }
    }
    return all;
  }

  void index() {
    const std::vector<NamedValue> all = all_values();
    patterns = all.empty() ? nullptr : std::make_shared<const SecretPatterns>(all);
  }

  std::optional<ListedSecret> listing(const std::string& tenant, const std::string& name) const {
    if (const auto found = secrets.find(name); found != secrets.end()) {
      return ListedSecret{found->second->record};
    }
    if (const auto found = damage.find(name); found != damage.end()) {
      return ListedSecret{{.tenant = tenant, .name = name}, found->second};
    }
    return std::nullopt;
  }
};

SecretStore::SecretStore(Database& database, AuditLog& audit, std::string key_file,
                         const WorkloadTokens& workload_tokens)
    : database_(database),
      audit_(audit),
      key_file_(std::move(key_file)),
      workload_tokens_(workload_tokens) {}

void SecretStore::catch_up() {
  const std::int64_t news = news_in(database_);
  std::vector<std::string> stale;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [tenant, state] : tenants_) {
      if (state->news < news) {
        stale.push_back(tenant);
      }
    }
  }
  for (const std::string& tenant : stale) {
    reload(tenant, news);
  }
}

void SecretStore::reload(const std::string& tenant, std::int64_t news) {
  const std::scoped_lock changing(changing_);
  const SharedTenant before = cached(tenant);
  if (before->news >= news) {
    return;
  }
  Tenant next = *before;
  const Tenant stored = load(tenant);
  const std::size_t known = before->secrets.size();
  for (const auto& [name, secret] : before->secrets) {
    const auto present = stored.secrets.find(name);
    if (present == stored.secrets.end() ||
        present->second->record.secret_id != secret->record.secret_id) {
      next.retire(name);
    }
  }
  if (next.secrets.size() != known || stored.secrets.size() != known) {
    next.secrets.insert(stored.secrets.begin(), stored.secrets.end());
    next.index();
  }
  next.damage = stored.damage;
  next.news = stored.news;
  publish(tenant, std::move(next));
}

std::optional<SecretRecord> SecretStore::find(const std::string& tenant,
                                              const std::string& name) const {
  const std::shared_ptr<const OpenSecret> secret = open(tenant, name);
  return secret ? std::optional(secret->record) : std::nullopt;
}

SharedPatterns SecretStore::patterns(const std::string& tenant) const {
  return current(tenant)->patterns;
}

std::vector<NamedValue> SecretStore::values_of(const std::string& tenant,
                                               const std::set<std::string>& names) const {
  std::vector<NamedValue> values = current(tenant)->all_values();
  std::erase_if(values, [&](const NamedValue& value) { return !names.contains(value.name); });
  return values;
}

std::shared_ptr<const OpenSecret> SecretStore::open(const std::string& tenant,
                                                    const std::string& name) const {
  const SharedTenant state = current(tenant);
  if (const auto found = state->secrets.find(name); found != state->secrets.end()) {
    return found->second;
  }
  if (const auto found = state->damage.find(name); found != state->damage.end()) {
    throw Error(ErrorKind::conflict, "the secret " + name + " cannot be read: " + found->second);
  }
  return nullptr;
}

std::vector<ListedSecret> SecretStore::list(const std::optional<std::string>& tenant) const {
  std::vector<std::pair<std::string, std::string>> keys;
  database_.read().for_each(
      "SELECT tenant, name FROM secrets WHERE $1 IS NULL OR tenant = $1 ORDER BY tenant, name",
      {tenant}, [&](const Row& row) { keys.emplace_back(row.text(0), row.text(1)); });
  std::vector<ListedSecret> listed;
  for (const auto& [owner, name] : keys) {
    if (std::optional<ListedSecret> secret = current(owner)->listing(owner, name)) {
      listed.push_back(std::move(*secret));
    }
  }
  return listed;
}

std::vector<std::string> SecretStore::damaged_names(const std::string& tenant) const {
  const SharedTenant state = current(tenant);
  std::vector<std::string> damaged;
  damaged.reserve(state->damage.size());
  for (const auto& [name, cause] : state->damage) {
    damaged.push_back(name);
  }
  return damaged;
}

SecretRecord SecretStore::set(const Identity& caller, const SecretRequest& request) {
  request.validate();
  const std::string& tenant = request.tenant;
  validate_name(tenant, "the tenant");
  SecretRecord record{new_id("sec"), tenant, request.name, request.binding, now()};
  if (request.ttl) {
    record.expires_at = record.created_at + *request.ttl;
  }
  current(tenant);
  const std::scoped_lock changing(changing_);
  Tenant next = *cached(tenant);
  next.retire(request.name);
  next.secrets[request.name] =
      std::make_shared<const OpenSecret>(OpenSecret{record, Secret(request.value)});
  next.require_within_limit(tenant);
  next.index();
  const StoredRow row{.name = request.name, .record = to_record(record)};
  const std::string sealed = key_for_sealing().seal(request.value, context_of(tenant, row));

  Transaction transaction = database_.begin();
  transaction.execute(
      "INSERT INTO secrets (tenant, name, sealed_value, record) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (tenant, name) DO UPDATE SET sealed_value = $3, record = $4",
      {tenant, row.name, sealed, row.record});
  note_news(transaction);
  audit_.append(transaction, tenant, "secret.set", describe(caller, record));
  transaction.commit();
  publish(tenant, std::move(next));
  return record;
}

ListedSecret SecretStore::remove(const Identity& caller, const std::string& tenant,
                                 const std::string& name) {
  validate_name(tenant, "the tenant");
  current(tenant);
  const std::scoped_lock changing(changing_);
  Tenant next = *cached(tenant);
  const std::optional<ListedSecret> removed = next.listing(tenant, name);
  if (!removed) {
    throw Error(ErrorKind::not_found, "there is no secret " + in_backticks(name, 140));
  }
  next.retire(name);
  next.index();

  Transaction transaction = database_.begin();
  transaction.execute("DELETE FROM secrets WHERE tenant = $1 AND name = $2", {tenant, name});
  note_news(transaction);
  audit_.append(transaction, tenant, "secret.removed", describe(caller, removed->record));
  transaction.commit();
  publish(tenant, std::move(next));
  return *removed;
}

std::shared_ptr<const Secret> SecretStore::remember(const std::string& tenant,
                                                    const std::string& name, Secret value) {
  current(tenant);
  const std::scoped_lock changing(changing_);
  Tenant next = *cached(tenant);
  std::vector<LooseValue>& values = next.remembered;
  const auto known = std::ranges::find_if(
      values, [&](const LooseValue& loose) { return loose.value->reveal() == value.reveal(); });
  const bool is_new = known == values.end();
  if (is_new) {
    values.push_back({name, std::make_shared<const Secret>(value)});
  } else {
    std::rotate(known, known + 1, values.end());
  }
  std::shared_ptr<const Secret> held = values.back().holders.lock();
  if (!held) {
    held = std::make_shared<const Secret>(std::move(value));
    values.back().holders = held;
  }
  if (is_new) {
    keep_newest(values, remembered_values_limit);
    next.index();
  }
  publish(tenant, std::move(next));
  return held;
}

SealingKey SecretStore::sealing_key() const {
  std::optional<SealingKey> key = find_key();
  if (!key) {
    throw Error(missing_key(key_file_));
  }
  return std::move(*key);
}

SecretStore::SharedTenant SecretStore::cached(const std::string& tenant) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tenants_.find(tenant);
  return found == tenants_.end() ? nullptr : found->second;
}

// This daemon changes no tenant's rows before it is cached, so of several loads the first to end
// will do.
SecretStore::SharedTenant SecretStore::current(const std::string& tenant) const {
  if (SharedTenant state = cached(tenant)) {
    return state;
  }
  const auto loaded = std::make_shared<Tenant>(load(tenant));
  loaded->index();
  const std::scoped_lock lock(mutex_);
  return tenants_.try_emplace(tenant, loaded).first->second;
}

SecretStore::Tenant SecretStore::load(const std::string& tenant) const {
  Tenant state{.news = news_in(database_)};
  std::vector<StoredRow> rows;
  database_.read().for_each("SELECT name, sealed_value, record FROM secrets WHERE tenant = $1",
                            {tenant}, [&](const Row& row) {
                              rows.push_back({std::string(row.text(0)), std::string(row.text(1)),
                                              std::string(row.text(2))});
                            });
  for (const StoredRow& row : rows) {
    try {
      state.secrets.emplace(row.name, unseal_row(tenant, row, sealing_key()));
    } catch (const SystemError& error) {
      // Running out of descriptors passes, and must not be cached as damage.
      if (error.code() == EMFILE || error.code() == ENFILE) {
        throw;
      }
      state.damage.emplace(row.name, error.what());
    } catch (const Error& error) {
      state.damage.emplace(row.name, error.what());
    }
  }
  for (const auto& [name, cause] : state.damage) {
    log_line("the secret " + in_backticks(name, 140) + " of the tenant " + printable(tenant) +
             " can be neither used nor masked: " + cause);
  }
  return state;
}

void SecretStore::publish(const std::string& tenant, Tenant state) {
  // The old state is swapped out, so that it is freed after the lock is gone.
  SharedTenant shared = std::make_shared<const Tenant>(std::move(state));
  const std::scoped_lock lock(mutex_);
  tenants_[tenant].swap(shared);
}

std::optional<SealingKey> SecretStore::find_key() const {
  const std::scoped_lock lock(key_mutex_);
  if (!key_) {
    key_ = SealingKey::read(key_file_);
  }
  return key_;
}

// A new key beside secrets that the old one sealed would split them for good.
SealingKey SecretStore::key_for_sealing() const {
  const std::scoped_lock lock(making_key_);
  if (!find_key() && !database_.read().find_integer("SELECT 1 FROM secrets UNION ALL SELECT 1 FROM "
                                                    "profiles WHERE ends_at IS NOT NULL LIMIT 1")) {
    SealingKey::create(key_file_);
  }
  return sealing_key();
}

}  // namespace provost
