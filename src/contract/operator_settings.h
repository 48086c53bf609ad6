// What config.yaml says about environments, images, identities and how long things are kept.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/identity.h"

namespace provost {

struct RegistrySettings {
  std::string username;
  std::string password_secret;  // the name of a stored secret
  bool plain_http = false;
  std::string mirror;  // HOST[:PORT] that is asked in its place
};

// Absent: for ever.
struct Retention {
  std::optional<Duration> operations = std::chrono::days(30);
  std::optional<Duration> snapshots = std::chrono::days(30);
  std::optional<Duration> unused_images = std::chrono::days(30);
  Duration interval = std::chrono::hours(1);  // between collections
};

// The values of each flag, by its name. A switch has none.
using Preset = std::map<std::string, std::vector<std::string>>;

// The device files that one holder gets.
using DeviceSlot = std::vector<std::string>;

struct RoleMapping {
  std::string group;  // empty: everybody
  Role role = Role::agent;
  std::string tenant;
};

// An OpenID Connect provider whose people may sign in.
struct OidcSettings {
  std::string issuer;
  std::string client_id;
  std::string client_secret_file;      // empty: a public client
  std::vector<std::string> audiences;  // that an ID token may name, `client_id` among them
  std::vector<std::string> scopes;
  std::string user_claim = "sub";
  std::string groups_claim = "groups";
  std::vector<RoleMapping> roles;  // the first that fits counts
  Duration session_ttl = std::chrono::hours(1);
};

struct WorkloadTokenSettings {
  std::string issuer;  // empty: none are minted
  Duration ttl = std::chrono::minutes(5);
};

struct OperatorSettings {
  Duration idle_ttl = std::chrono::hours(1);
  Duration hard_ttl = std::chrono::days(7);
  std::map<std::string, Preset> presets;
  std::map<std::string, std::vector<DeviceSlot>> devices;  // by kind
  std::map<std::string, RegistrySettings> registries;      // by HOST[:PORT]
  std::string default_registry;  // for an image whose name has no host; empty: none
  Retention retention;
  std::vector<OidcSettings> oidc;  // the common one, then those of tenants
  WorkloadTokenSettings workload_tokens;
};

}  // namespace provost
