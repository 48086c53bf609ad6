// A profile is the identity of one user in a browser: the cookies and storage of some hosts. These
// objects tell about it, and none holds any of that in the clear.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

inline constexpr std::string_view profile_id_prefix = "prf_";
inline constexpr Duration default_profile_ttl = std::chrono::days(30);

// What happens to a second environment that wants it.
enum class ProfileConflict : std::uint8_t {
  refuse,
  take_over,  // the holder saves and is stopped
  copy,       // it gets the last saved state, and saves nothing
};
constexpr auto names_of(ProfileConflict) {
  return names("refuse", "take_over", "copy");
}

enum class ProfileStatus : std::uint8_t { active, expired, revoked, damaged };
constexpr auto names_of(ProfileStatus) {
  return names("active", "expired", "revoked", "damaged");
}

struct ProfileRequest {
  std::string name;
  std::vector<std::string> hosts;
  std::string template_name;  // empty: `host`
  ProfileConflict on_conflict = ProfileConflict::refuse;
  std::optional<Duration> ttl;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("hosts", self.hosts, required);
    field("template", self.template_name);
    field("on_conflict", self.on_conflict);
    field("ttl_ms", self.ttl);
  }
};

// Fixed when it is made, and the same on every host that it is brought to.
struct ProfileBinding {
  std::string profile_id;
  std::string name;
  std::string tenant;
  std::string user;
  std::vector<std::string> hosts;  // its scope
  std::string system;              // `host`, or the digest of the template that may run it
  ProfileConflict on_conflict = ProfileConflict::refuse;
  Time created_at;
  Time expires_at;

  static void describe(auto& self, auto& field) {
    field("profile_id", self.profile_id);
    field("name", self.name);
    field("tenant", self.tenant);
    field("user", self.user);
    field("hosts", self.hosts);
    field("system", self.system);
    field("on_conflict", self.on_conflict);
    field("created_at", self.created_at);
    field("expires_at", self.expires_at);
  }
};

struct ProfileLease {
  std::string lease_id;
  std::string profile_id;
  std::string environment_id;
  std::string operation_id;  // empty for a living environment
  std::string subject;
  bool read_only = false;
  Time leased_at;

  static void describe(auto& self, auto& field) {
    field("lease_id", self.lease_id);
    field("profile_id", self.profile_id);
    field("environment_id", self.environment_id);
    field("operation_id", self.operation_id);
    field("subject", self.subject);
    field("read_only", self.read_only);
    field("leased_at", self.leased_at);
  }
};

// What is known of its state without unsealing that.
struct ProfileContents {
  std::uint64_t revision = 0;
  std::optional<Time> saved_at;
  std::uint64_t cookies = 0;
  std::uint64_t origins = 0;  // that have storage
  std::uint64_t bytes = 0;
  std::vector<std::string> left_out;  // some of the domains whose cookies were outside the scope

  static void describe(auto& self, auto& field) {
    field("revision", self.revision);
    field("saved_at", self.saved_at);
    field("cookies", self.cookies);
    field("origins", self.origins);
    field("bytes", self.bytes);
    field("left_out", self.left_out);
  }
};

struct ProfileRecord {
  ProfileBinding binding;
  ProfileStatus status = ProfileStatus::active;
  // Those of the token that brought it to this host. No other admin's token for its user counts.
  std::vector<std::string> issuers;
  ProfileContents contents;
  std::optional<Time> ended_at;
  std::optional<std::string> damage;
  std::vector<ProfileLease> leases;

  static void describe(auto& self, auto& field) {
    ProfileBinding::describe(self.binding, field);
    field("status", self.status);
    field("issuers", self.issuers);
    ProfileContents::describe(self.contents, field);
    field("ended_at", self.ended_at);
    field("damage", self.damage);
    field("leases", self.leases);
  }
};

// The file that takes a profile to another host.
struct ProfileExport {
  std::string format;
  std::string salt;    // base64
  std::string sealed;  // base64

  static void describe(auto& self, auto& field) {
    field("format", self.format, required);
    field("salt", self.salt, required);
    field("sealed", self.sealed, required);
  }
};

struct ProfileExportRequest {
  std::string passphrase;

  void validate() const;
  static void describe(auto& self, auto& field) { field("passphrase", self.passphrase, required); }
};

struct ProfileImportRequest {
  ProfileExport file;
  std::string passphrase;
  bool replace = false;  // the state of the same profile, if this host has that already

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("file", self.file, required);
    field("passphrase", self.passphrase, required);
    field("replace", self.replace);
  }
};

void validate_profile_name(std::string_view name);

// For a binding that comes from another host.
void validate_profile_binding(const ProfileBinding& binding);

}  // namespace provost
