#include "harness/profiles/profiles.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "control/policy/profile_rules.h"
#include "control/profiles/profile_file.h"
#include "harness/administration.h"
#include "harness/services.h"
#include "harness/templates/templates.h"

namespace provost {
namespace {

std::string no_such_profile(const std::string& user, const std::string& reference) {
  return printable(user) + " has no profile " + in_backticks(reference, 140) +
         "; `provost profile create` makes one";
}

void require_user_itself(const Identity& caller, const std::string& verb) {
  if (!caller.agent.empty()) {
    throw Error(ErrorKind::forbidden, "an agent that acts for " + caller.user + " cannot " + verb +
                                          " that user's profiles");
  }
}

void require_right_to_move(const Identity& caller, const std::string& verb) {
  if (caller.role == Role::agent) {
    throw Error(ErrorKind::forbidden,
                "an agent cannot " + verb + " a profile, since its file holds the login itself");
  }
}

// An admin can make a token in any user's name, and must not get that user's logins by it.
std::optional<std::string> object_to_issuers(const Identity& caller, const ProfileRecord& profile) {
  for (const std::string& issuer : caller.issuers) {
    if (issuer != caller.user && std::ranges::count(profile.issuers, issuer) == 0) {
      return "this token is from the admin " + issuer + ", and the profile " +
             profile.binding.name +
             " was made without that admin; use a token that was obtained like the one that made "
             "it, or that was delegated from such a token";
    }
  }
  return std::nullopt;
}

// Nor by making a profile for the user to log in with.
std::optional<std::string> object_to_token(const Identity& caller, const ProfileRecord& profile) {
  if (std::optional<std::string> objection = object_to_issuers(caller, profile)) {
    return objection;
  }
  for (const std::string& issuer : profile.issuers) {
    if (issuer != caller.user && std::ranges::count(caller.issuers, issuer) == 0) {
      return "the profile " + profile.binding.name + " was made with a token from the admin " +
             issuer + ", who could use your logins in it; revoke it and make your own";
    }
  }
  return std::nullopt;
}

bool may_look_at(const Identity& caller, const Profiles::Whose& whose) {
  return caller.role == Role::owner ||
         (whose.tenant.value_or(caller.tenant) == caller.tenant &&
          (is_administrator(caller) || whose.user.value_or(caller.user) == caller.user));
}

}  // namespace

Profiles::Profiles(Services& services, HolderAccess holders)
    : services_(services),
      store_(services.database, services.audit, services.secrets),
      leases_(store_, std::move(holders)) {
  services.profiles = this;
}

Profiles::~Profiles() {
  services_.profiles = nullptr;
}

ProfileRecord Profiles::create(const Identity& caller, const ProfileRequest& request) {
  require_user_itself(caller, "create");
  request.validate();
  EnvironmentSpec system{.template_name = request.template_name};
  services_.templates->resolve(caller, system);
  const std::set hosts(request.hosts.begin(), request.hosts.end());
  const Time at = now();
  const ProfileBinding binding{.profile_id = new_id("prf"),
                               .name = request.name,
                               .tenant = caller.tenant,
                               .user = caller.user,
                               .hosts = {hosts.begin(), hosts.end()},
                               .system = system.origin.image ? system.origin.image->digest : "host",
                               .on_conflict = request.on_conflict,
                               .created_at = at,
                               .expires_at = at + request.ttl.value_or(default_profile_ttl)};
  leases_.erase_expired();
  store_.add(caller, binding, {}, "profile.created");
  leases_.expect(binding.expires_at);
  return show(caller, {}, binding.profile_id);
}

std::vector<ProfileRecord> Profiles::list(const Identity& caller, const Whose& whose) const {
  if (!may_look_at(caller, whose)) {
    throw Error(ErrorKind::not_found, "there is no such tenant or user");
  }
  std::vector<ProfileRecord> profiles =
      store_.list(caller.role == Role::owner ? whose.tenant : caller.tenant,
                  is_administrator(caller) ? whose.user : caller.user);
  for (ProfileRecord& profile : profiles) {
    profile = with_leases(std::move(profile));
  }
  return profiles;
}

ProfileRecord Profiles::show(const Identity& caller, const Whose& whose,
                             const std::string& reference) const {
  const std::string tenant = whose.tenant.value_or(caller.tenant);
  const std::string user = whose.user.value_or(caller.user);
  std::optional<ProfileRecord> profile = reference.starts_with(profile_id_prefix)
                                             ? store_.find(tenant, reference)
                                             : store_.find_named(tenant, user, reference);
  if (!profile || !may_look_at(caller, {tenant, profile->binding.user})) {
    throw Error(ErrorKind::not_found, no_such_profile(user, reference));
  }
  return with_leases(std::move(*profile));
}

ProfileRecord Profiles::revoke(const Identity& caller, const Whose& whose,
                               const std::string& reference) {
  const ProfileRecord profile = show(caller, whose, reference);
  require_user_itself(caller, "revoke");
  leases_.erase_expired();
  store_.end(profile, ProfileStatus::revoked, caller.subject());
  services_.faults.reach("revoke_profile");
  leases_.end_holders(profile.binding.tenant, profile.binding.profile_id);
  return show(caller, whose, profile.binding.profile_id);
}

ProfileExport Profiles::export_file(const Identity& caller, const std::string& reference,
                                    const ProfileExportRequest& request) {
  request.validate();
  const std::optional<ProfileRecord> profile = find_own(caller, reference);
  if (!profile) {
    throw Error(ErrorKind::not_found, no_such_profile(caller.user, reference));
  }
  require_right_to_move(caller, "export");
  if (const std::optional<std::string> objection = object_to_token(caller, *profile)) {
    throw Error(ErrorKind::forbidden, *objection);
  }
  const ProfileBinding& binding = profile->binding;
  const std::scoped_lock lock(hashing_);
  const PortableProfile portable{binding, store_.open(binding.tenant, binding.profile_id)};
  ProfileExport file = seal_profile_file(portable, request.passphrase);
  Transaction transaction = services_.database.begin();
  services_.audit.append(transaction, binding.tenant, "profile.exported",
                         {{"profile_id", binding.profile_id},
                          {"name", binding.name},
                          {"user", binding.user},
                          {"subject", caller.subject()},
                          {"revision", std::to_string(portable.state.revision)}});
  transaction.commit();
  return file;
}

ProfileRecord Profiles::import_file(const Identity& caller, const ProfileImportRequest& request) {
  require_right_to_move(caller, "import");
  request.validate();
  const std::scoped_lock lock(hashing_);
  auto [binding, state] = open_profile_file(request.file, request.passphrase);
  if (binding.tenant != caller.tenant || binding.user != caller.user) {
    throw Error(ErrorKind::forbidden,
                "the file has a profile of another tenant or user, who alone can import it");
  }
  if (binding.expires_at <= now()) {
    throw Error(ErrorKind::conflict, explain_status({binding, ProfileStatus::expired}));
  }
  if (const std::optional<ProfileRecord> present = find_own(caller, binding.profile_id)) {
    if (const std::optional<std::string> objection = object_to_issuers(caller, *present)) {
      throw Error(ErrorKind::forbidden, *objection);
    }
  }
  ProfileScope(binding.hosts).confine(state);
  leases_.erase_expired();
  store_.add(caller, binding, state, "profile.imported", request.replace);
  leases_.expect(binding.expires_at);
  return show(caller, {}, binding.profile_id);
}

void Profiles::resolve(const Identity& caller, EnvironmentSpec& spec) const {
  std::string& id = spec.origin.profile_id;
  if (spec.profile.empty()) {
    id.clear();
  } else if (const auto profile = find_own(caller, id.empty() ? spec.profile : id)) {
    id = profile->binding.profile_id;
    spec.profile = profile->binding.name;
  }
}

std::optional<Prohibition> Profiles::object_to(const Identity& caller,
                                               const EnvironmentSpec& spec) const {
  if (spec.profile.empty()) {
    return std::nullopt;
  }
  const std::optional<ProfileRecord> profile = find_own(caller, spec.origin.profile_id);
  if (!profile) {
    return Prohibition{"builtin.profile-unknown", no_such_profile(caller.user, spec.profile)};
  }
  if (profile->status != ProfileStatus::active) {
    return Prohibition{"builtin.profile-" + std::string(name_of(profile->status)),
                       explain_status(*profile)};
  }
  if (std::optional<std::string> objection = object_to_token(caller, *profile)) {
    return Prohibition{"builtin.profile-issuer", std::move(*objection)};
  }
  if (const auto& delegated = caller.scope.profiles;
      delegated && std::ranges::count(*delegated, spec.profile) == 0) {
    return Prohibition{"builtin.delegation", "the profile " + in_backticks(spec.profile, 140) +
                                                 " is beyond what was delegated to " +
                                                 caller.subject()};
  }
  return prohibit_beside_profile(profile->binding, spec);
}

std::optional<Prohibition> Profiles::object_to(const Identity& caller, const EnvironmentSpec& spec,
                                               const Action& action) const {
  std::optional<Prohibition> objection = object_to(caller, spec);
  return objection || spec.profile.empty() ? objection : prohibit_with_profile(action);
}

void Profiles::require_right_to_steer(const Identity& caller,
                                      const std::string& operation_id) const {
  const std::optional<Operation> operation = services_.ledger.find(caller.tenant, operation_id);
  if (!operation || !operation->proposal.is_on_screen()) {
    return;
  }
  const std::optional<EnvironmentRecord> environment =
      services_.environments.find(caller.tenant, operation->environment_id.value_or(""));
  const EnvironmentSpec& spec = environment ? environment->spec : operation->proposal.environment;
  if (!spec.profile.empty() &&
      (caller != operation->caller || caller.issuers != operation->caller.issuers)) {
    throw Error(ErrorKind::forbidden, "the operation " + operation_id +
                                          " uses a profile, so only its own caller may steer it");
  }
}

std::optional<ProfileRecord> Profiles::find_own(const Identity& caller,
                                                const std::string& reference) const {
  std::optional<ProfileRecord> profile =
      reference.starts_with(profile_id_prefix)
          ? store_.find(caller.tenant, reference)
          : store_.find_named(caller.tenant, caller.user, reference);
  return profile && profile->binding.user == caller.user ? profile : std::nullopt;
}

ProfileRecord Profiles::with_leases(ProfileRecord profile) const {
  profile.leases = store_.leases_on(profile.binding.tenant, profile.binding.profile_id);
  return profile;
}

}  // namespace provost
