// The users' profiles and their leases. A state is sealed together with its binding, so it opens in
// no other row. Every change is audited in its own transaction. Safe to use from many threads.
//
// Who may do what is for the caller to decide.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/profile.h"
#include "contract/profile_state.h"
#include "store/database.h"

namespace provost {

class AuditLog;
class SecretStore;

// Of one user, besides those that have ended.
inline constexpr std::int64_t most_profiles = 100;

class ProfileStore {
 public:
  ProfileStore(Database& database, AuditLog& audit, const SecretStore& secrets)
      : database_(database), audit_(audit), secrets_(secrets) {}

  // These find ended and damaged ones too, without their leases. A name stands for the latest.
  std::optional<ProfileRecord> find(const std::string& tenant, const std::string& id) const;
  std::optional<ProfileRecord> find_named(const std::string& tenant, const std::string& user,
                                          const std::string& name) const;
  std::vector<ProfileRecord> list(const std::optional<std::string>& tenant,
                                  const std::optional<std::string>& user) const;

  // Throws `conflict` if the name is taken. The id may be that of one which is neither ended nor
  // leased, with `replace`.
  void add(const Identity& caller, const ProfileBinding& binding, const ProfileState& state,
           const std::string& event, bool replace = false);

  // Throws `conflict` unless it is active and intact. What fails to open is damaged from then on.
  ProfileState open(const std::string& tenant, const std::string& id);

  // Durably. Throws `conflict` unless the state names the lease that may write now. One with an
  // earlier revision than the stored one is passed over.
  void save(const ProfileRecord& profile, const std::string& environment_id, ProfileState state);

  // Erases its state. Does nothing if it has ended already; `subject` is empty for an expiry.
  void end(const ProfileRecord& profile, ProfileStatus status, const std::string& subject);
  std::vector<ProfileRecord> overdue() const;
  std::optional<Time> next_expiry() const;

  // False if it is to write, and another lease does. Throws `conflict` if the profile has ended.
  bool add_lease(const std::string& tenant, const ProfileLease& lease);
  // Safe to repeat.
  void remove_lease(const std::string& tenant, const ProfileLease& lease,
                    const std::string& reason);
  std::optional<ProfileLease> lease_of(const std::string& tenant,
                                       const std::string& environment_id) const;
  std::vector<ProfileLease> leases_on(const std::string& tenant, const std::string& id) const;
  // With their tenants.
  std::vector<std::pair<std::string, ProfileLease>> all_leases() const;

 private:
  std::vector<ProfileRecord> select(std::string_view condition, Parameters parameters) const;
  void note_damage(const ProfileRecord& profile, const std::string& cause);

  Database& database_;
  AuditLog& audit_;
  const SecretStore& secrets_;
};

// Why one that is not active cannot be used, and what would help.
std::string explain_status(const ProfileRecord& profile);

}  // namespace provost
