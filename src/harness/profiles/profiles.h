// Profiles as callers and the chain see them. All methods block, and are safe to call from many
// threads.
//
// Only its own user has a profile. To anybody else it does not exist, except that an admin of its
// tenant and the owner may list, show and revoke it.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "contract/proposal.h"
#include "control/policy/prohibitions.h"
#include "harness/profiles/profile_leases.h"

namespace provost {

struct Services;

class Profiles {
 public:
  // Sets `services.profiles`.
  Profiles(Services& services, HolderAccess holders);
  Profiles(const Profiles&) = delete;
  Profiles& operator=(const Profiles&) = delete;
  ~Profiles();

  ProfileLeases& leases() { return leases_; }

  // Whose profiles are meant. Absent: the caller's own, or for a list all that it may see.
  struct Whose {
    std::optional<std::string> tenant;
    std::optional<std::string> user;
  };

  // A `reference` is a name or an id. An agent that acts for a user can only list and show.
  ProfileRecord create(const Identity& caller, const ProfileRequest& request);
  std::vector<ProfileRecord> list(const Identity& caller, const Whose& whose) const;
  ProfileRecord show(const Identity& caller, const Whose& whose,
                     const std::string& reference) const;
  // Returns once the environments that had it are stopped. Safe to repeat.
  ProfileRecord revoke(const Identity& caller, const Whose& whose, const std::string& reference);

  // Neither is for the role `agent`.
  ProfileExport export_file(const Identity& caller, const std::string& reference,
                            const ProfileExportRequest& request);
  ProfileRecord import_file(const Identity& caller, const ProfileImportRequest& request);

  // Gives a spec that names one of the caller's profiles its id, unless it has one, and its name.
  void resolve(const Identity& caller, EnvironmentSpec& spec) const;

  // Why the caller cannot have this resolved spec now, or do this there, as far as its profile
  // goes. Grants are for policy to judge.
  std::optional<Prohibition> object_to(const Identity& caller, const EnvironmentSpec& spec) const;
  std::optional<Prohibition> object_to(const Identity& caller, const EnvironmentSpec& spec,
                                       const Action& action) const;

  // Throws `forbidden` if the caller's input to this operation would reach a browser whose profile
  // it cannot use.
  void require_right_to_steer(const Identity& caller, const std::string& operation_id) const;

 private:
  std::optional<ProfileRecord> find_own(const Identity& caller, const std::string& reference) const;
  ProfileRecord with_leases(ProfileRecord profile) const;

  Services& services_;
  ProfileStore store_;
  ProfileLeases leases_;
  std::mutex hashing_;  // of a passphrase, which takes much memory
};

}  // namespace provost
