#include "control/profiles/profile_store.h"

#include "base/encoding.h"
#include "base/text.h"
#include "control/audit/audit_log.h"
#include "control/secrets/secret_store.h"
#include "control/stored_record.h"

namespace provost {
namespace {

// The column `binding`, which `mark` vouches for.
struct MarkedBinding {
  ProfileBinding binding;
  std::vector<std::string> issuers;

  static void describe(auto& self, auto& field) {
    field("binding", self.binding, required);
    field("issuers", self.issuers);
  }
};

// The column `record`, which changes.
struct ProfileProgress {
  ProfileStatus status = ProfileStatus::active;
  ProfileContents contents;
  std::optional<Time> ended_at;
  std::optional<std::string> damage;

  static void describe(auto& self, auto& field) {
    field("status", self.status);
    field("contents", self.contents);
    field("ended_at", self.ended_at);
    field("damage", self.damage);
  }
};

struct ProfileRow {
  ProfileBinding keys;  // as the columns have them
  std::string binding;
  std::string mark;
  std::string record;
  bool has_ended = false;
};

std::string sealing_context(std::string_view binding) {
  return std::string("profile").append(1, '\0').append(binding);
}

std::string mark_of(const SealingKey& key, std::string_view binding) {
  return to_base64(key.mark(sealing_context(binding)));
}

void read_row(const ProfileRow& row, const SecretStore& secrets, ProfileRecord& profile) {
  auto [binding, issuers] = from_record<MarkedBinding>(row.binding);
  auto progress = from_record<ProfileProgress>(row.record);
  const ProfileBinding& keys = row.keys;
  if (binding.profile_id != keys.profile_id || binding.tenant != keys.tenant ||
      binding.user != keys.user || binding.name != keys.name) {
    throw Error("its record was altered");
  }
  profile = {std::move(binding),           progress.status,   std::move(issuers),
             std::move(progress.contents), progress.ended_at, progress.damage};
  if (row.has_ended) {
    return;
  }
  if (profile.binding.expires_at <= now()) {
    profile.status = ProfileStatus::expired;
  } else if (mark_of(secrets.sealing_key(), row.binding) != row.mark) {
    throw Error("it was altered, or sealed with another key");
  }
}

ProfileRecord profile_of(const ProfileRow& row, const SecretStore& secrets) {
  ProfileRecord profile{row.keys};
  try {
    read_row(row, secrets, profile);
  } catch (const Error& error) {
    profile.status = row.has_ended ? ProfileStatus::revoked : ProfileStatus::damaged;
    profile.damage = error.what();
  }
  return profile;
}

ProfileContents contents_of(const ProfileState& state, std::size_t bytes) {
  return {.revision = state.revision,
          .saved_at = state.revision > 0 ? std::optional(now()) : std::nullopt,
          .cookies = state.cookies.size(),
          .origins = state.origins.size(),
          .bytes = bytes,
          .left_out = state.left_out};
}

AuditDetails details_of(const ProfileBinding& binding) {
  return {{"profile_id", binding.profile_id}, {"name", binding.name}, {"user", binding.user}};
}

AuditDetails details_of(const ProfileLease& lease) {
  return {{"profile_id", lease.profile_id},
          {"lease_id", lease.lease_id},
          {"environment_id", lease.environment_id},
          {"subject", lease.subject},
          {"read_only", lease.read_only ? "true" : "false"}};
}

[[noreturn]] void refuse_change(const std::string& message) {
  throw Error(ErrorKind::conflict, message);
}

void require_replaceable(Transaction& transaction, const ProfileRecord& present,
                         const ProfileBinding& binding, bool replace) {
  if (present.binding.user != binding.user || present.binding.name != binding.name) {
    refuse_change("the id " + binding.profile_id + " is taken on this host");
  }
  if (present.status == ProfileStatus::revoked || present.status == ProfileStatus::expired) {
    refuse_change(explain_status(present));
  }
  const std::string title = "the profile " + binding.name;
  if (!replace) {
    refuse_change(title + " is on this host already; `--replace` gives it the file's state");
  }
  if (const std::optional<std::string> holder = transaction.find_text(
          "SELECT environment_id FROM profile_leases WHERE tenant = $1 AND profile_id = $2 LIMIT 1",
          {binding.tenant, binding.profile_id})) {
    refuse_change(title + " is in use by the environment " + *holder);
  }
}

void require_room_for(Transaction& transaction, const ProfileBinding& binding) {
  if (transaction.find_integer("SELECT 1 FROM profiles WHERE tenant = $1 AND user_name = $2 AND "
                               "name = $3 AND ends_at IS NOT NULL",
                               {binding.tenant, binding.user, binding.name})) {
    refuse_change(binding.user + " has a profile " + binding.name +
                  " already; `provost profile revoke` frees the name");
  }
  if (transaction.find_integer("SELECT COUNT(*) FROM profiles WHERE tenant = $1 AND user_name = $2 "
                               "AND ends_at IS NOT NULL",
                               {binding.tenant, binding.user}) >= most_profiles) {
    refuse_change(binding.user + " has " + count_of(most_profiles, "profile") +
                  ", which is the limit; revoke one first");
  }
}

}  // namespace

std::string explain_status(const ProfileRecord& profile) {
  const std::string title = "the profile " + profile.binding.name;
  if (profile.status == ProfileStatus::damaged) {
    return title + " is lost or damaged: " + profile.damage.value_or("") +
           ". `provost profile import --replace` restores an export, and `provost profile revoke` "
           "frees its name";
  }
  return title +
         (profile.status == ProfileStatus::expired
              ? " expired at " + format_time(profile.binding.expires_at)
              : " was revoked") +
         ", and its state is erased; `provost profile create` makes a new one";
}

std::vector<ProfileRecord> ProfileStore::select(std::string_view condition,
                                                Parameters parameters) const {
  std::vector<ProfileRow> rows;
  database_.read().for_each(
      "SELECT profile_id, name, tenant, user_name, binding, mark, record, ends_at FROM profiles "
      "WHERE " +
          std::string(condition),
      parameters, [&](const Row& row) {
        const auto text = [&](int column) { return std::string(row.text(column)); };
        rows.push_back(
            {{text(0), text(1), text(2), text(3)}, text(4), text(5), text(6), text(7).empty()});
      });
  std::vector<ProfileRecord> profiles;
  profiles.reserve(rows.size());
  for (const ProfileRow& row : rows) {
    profiles.push_back(profile_of(row, secrets_));
  }
  return profiles;
}

std::optional<ProfileRecord> ProfileStore::find(const std::string& tenant,
                                                const std::string& id) const {
  std::vector<ProfileRecord> found = select("tenant = $1 AND profile_id = $2", {tenant, id});
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::optional<ProfileRecord> ProfileStore::find_named(const std::string& tenant,
                                                      const std::string& user,
                                                      const std::string& name) const {
  std::vector<ProfileRecord> found = select(
      "tenant = $1 AND user_name = $2 AND name = $3 ORDER BY ends_at IS NULL, added_at DESC "
      "LIMIT 1",
      {tenant, user, name});
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<ProfileRecord> ProfileStore::list(const std::optional<std::string>& tenant,
                                              const std::optional<std::string>& user) const {
  return select(
      "($1 IS NULL OR tenant = $1) AND ($2 IS NULL OR user_name = $2) "
      "ORDER BY tenant, user_name, name, added_at",
      {tenant, user});
}

std::vector<ProfileRecord> ProfileStore::overdue() const {
  return select("ends_at <= $1", {format_time(now())});
}

std::optional<Time> ProfileStore::next_expiry() const {
  return parse_time(
      database_.read()
          .find_text("SELECT ends_at FROM profiles WHERE ends_at IS NOT NULL ORDER BY ends_at "
                     "LIMIT 1")
          .value_or(""));
}

void ProfileStore::add(const Identity& caller, const ProfileBinding& binding,
                       const ProfileState& state, const std::string& event, bool replace) {
  const SealingKey key = secrets_.key_for_sealing();
  const std::string marked = to_record(MarkedBinding{binding, caller.issuers});
  const Secret text(write_profile_state(state));
  const std::string sealed = key.seal(text.reveal(), sealing_context(marked));

  Transaction transaction = database_.begin();
  if (const std::optional<ProfileRecord> present = find(binding.tenant, binding.profile_id)) {
    require_replaceable(transaction, *present, binding, replace);
    transaction.execute("DELETE FROM profiles WHERE tenant = $1 AND profile_id = $2",
                        {binding.tenant, binding.profile_id});
  }
  require_room_for(transaction, binding);
  transaction.execute(
      "INSERT INTO profiles (tenant, profile_id, user_name, name, added_at, ends_at, binding, "
      "mark, record, sealed_state) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      {binding.tenant, binding.profile_id, binding.user, binding.name, format_time(now()),
       format_time(binding.expires_at), marked, mark_of(key, marked),
       to_record(ProfileProgress{.contents = contents_of(state, text.reveal().size())}), sealed});
  AuditDetails details = details_of(binding);
  details.insert({{"subject", caller.subject()},
                  {"hosts", join(binding.hosts, ", ")},
                  {"system", binding.system},
                  {"on_conflict", std::string(name_of(binding.on_conflict))},
                  {"expires_at", format_time(binding.expires_at)}});
  audit_.append(transaction, binding.tenant, event, details);
  transaction.commit();
}

ProfileState ProfileStore::open(const std::string& tenant, const std::string& id) {
  std::string binding;
  std::string sealed;
  database_.read().for_each(
      "SELECT binding, sealed_state FROM profiles WHERE tenant = $1 AND profile_id = $2",
      {tenant, id}, [&](const Row& row) {
        binding = row.text(0);
        sealed = row.text(1);
      });
  // Afterwards, so that a state which has just been erased is not taken for a damaged one.
  std::optional<ProfileRecord> profile = find(tenant, id);
  if (!profile) {
    refuse_change("the profile " + id + " is lost: this host has no record of it");
  }
  if (profile->status != ProfileStatus::active) {
    refuse_change(explain_status(*profile));
  }
  const std::optional<Secret> text =
      secrets_.sealing_key().unseal(sealed, sealing_context(binding));
  if (!text) {
    profile->status = ProfileStatus::damaged;
    profile->damage = "its state does not open";
    note_damage(*profile, *profile->damage);
    refuse_change(explain_status(*profile));
  }
  return read_profile_state(text->reveal());
}

void ProfileStore::note_damage(const ProfileRecord& profile, const std::string& cause) {
  const ProfileBinding& binding = profile.binding;
  Transaction transaction = database_.begin();
  transaction.execute(
      "UPDATE profiles SET record = $3 WHERE tenant = $1 AND profile_id = $2 AND "
      "ends_at IS NOT NULL",
      {binding.tenant, binding.profile_id,
       to_record(ProfileProgress{ProfileStatus::damaged, profile.contents, {}, cause})});
  audit_.append(transaction, binding.tenant, "profile.damaged", details_of(binding));
  transaction.commit();
}

void ProfileStore::save(const ProfileRecord& profile, const std::string& environment_id,
                        ProfileState state) {
  const ProfileBinding& binding = profile.binding;
  const std::string lease_id = std::exchange(state.lease_id, {});
  state.hosts.clear();
  const SealingKey key = secrets_.sealing_key();
  const Secret text(write_profile_state(state));
  if (text.reveal().size() > largest_profile_state) {
    throw Error(ErrorKind::too_large, "its state is over " + format_size(largest_profile_state));
  }

  Transaction transaction = database_.begin();
  const std::optional<ProfileLease> lease = lease_of(binding.tenant, environment_id);
  const std::optional<ProfileRecord> present = find(binding.tenant, binding.profile_id);
  if (present && present->status != ProfileStatus::active) {
    refuse_change(explain_status(*present));
  }
  if (!present || !lease || lease->read_only || lease->lease_id != lease_id ||
      lease->profile_id != binding.profile_id) {
    refuse_change("the environment no longer holds the profile " + binding.name);
  }
  if (state.revision < present->contents.revision) {
    return;
  }
  const std::optional<std::string> marked =
      transaction.find_text("SELECT binding FROM profiles WHERE tenant = $1 AND profile_id = $2",
                            {binding.tenant, binding.profile_id});
  const ProfileContents contents = contents_of(state, text.reveal().size());
  transaction.execute(
      "UPDATE profiles SET record = $3, sealed_state = $4 WHERE tenant = $1 AND profile_id = $2",
      {binding.tenant, binding.profile_id, to_record(ProfileProgress{.contents = contents}),
       key.seal(text.reveal(), sealing_context(marked.value_or("")))});
  AuditDetails details = details_of(*lease);
  details.insert({{"revision", std::to_string(contents.revision)},
                  {"cookies", std::to_string(contents.cookies)},
                  {"origins", std::to_string(contents.origins)}});
  audit_.append(transaction, binding.tenant, "profile.saved", details);
  transaction.commit();
}

void ProfileStore::end(const ProfileRecord& profile, ProfileStatus status,
                       const std::string& subject) {
  const ProfileBinding& binding = profile.binding;
  Transaction transaction = database_.begin();
  if (transaction.execute("UPDATE profiles SET ends_at = NULL, sealed_state = '', record = $3 "
                          "WHERE tenant = $1 AND profile_id = $2 AND ends_at IS NOT NULL",
                          {binding.tenant, binding.profile_id,
                           to_record(ProfileProgress{.status = status, .ended_at = now()})}) == 0) {
    return;
  }
  AuditDetails details = details_of(binding);
  if (!subject.empty()) {
    details["subject"] = subject;
  }
  audit_.append(transaction, binding.tenant, "profile." + std::string(name_of(status)), details);
  transaction.commit();
}

// No lease has to survive a power cut, since its environment's processes do not.
bool ProfileStore::add_lease(const std::string& tenant, const ProfileLease& lease) {
  Transaction transaction = database_.begin(Durability::deferred);
  const ProfileRecord profile = find(tenant, lease.profile_id).value();
  if (profile.status != ProfileStatus::active) {
    refuse_change(explain_status(profile));
  }
  if (!lease.read_only &&
      transaction.find_integer(
          "SELECT 1 FROM profile_leases WHERE tenant = $1 AND profile_id = $2 AND writes = 1",
          {tenant, lease.profile_id})) {
    return false;
  }
  transaction.execute(
      "INSERT INTO profile_leases (tenant, environment_id, lease_id, profile_id, writes, record) "
      "VALUES ($1, $2, $3, $4, $5, $6)",
      {tenant, lease.environment_id, lease.lease_id, lease.profile_id,
       std::int64_t{lease.read_only ? 0 : 1}, to_record(lease)});
  audit_.append(transaction, tenant, "profile.leased", details_of(lease));
  transaction.commit();
  return true;
}

void ProfileStore::remove_lease(const std::string& tenant, const ProfileLease& lease,
                                const std::string& reason) {
  Transaction transaction = database_.begin(Durability::deferred);
  if (transaction.execute(
          "DELETE FROM profile_leases WHERE tenant = $1 AND environment_id = $2 AND lease_id = $3",
          {tenant, lease.environment_id, lease.lease_id}) > 0) {
    AuditDetails details = details_of(lease);
    details["reason"] = reason;
    audit_.append(transaction, tenant, "profile.released", details);
    transaction.commit();
  }
}

std::optional<ProfileLease> ProfileStore::lease_of(const std::string& tenant,
                                                   const std::string& environment_id) const {
  return find_record<ProfileLease>(
      database_.read(),
      "SELECT record FROM profile_leases WHERE tenant = $1 AND environment_id = $2",
      {tenant, environment_id});
}

std::vector<ProfileLease> ProfileStore::leases_on(const std::string& tenant,
                                                  const std::string& id) const {
  return list_records<ProfileLease>(
      database_.read(),
      "SELECT record FROM profile_leases WHERE tenant = $1 AND profile_id = $2 ORDER BY lease_id",
      {tenant, id});
}

std::vector<std::pair<std::string, ProfileLease>> ProfileStore::all_leases() const {
  std::vector<std::pair<std::string, ProfileLease>> leases;
  database_.read().for_each(
      "SELECT tenant, record FROM profile_leases", Parameters{}, [&](const Row& row) {
        leases.emplace_back(row.text(0), from_record<ProfileLease>(row.text(1)));
      });
  return leases;
}

}  // namespace provost
