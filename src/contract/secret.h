// A secret, and where it may be used. Its value goes in once and never comes out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "base/units.h"

namespace provost {

// A shorter value could not be masked without masking ordinary text.
inline constexpr std::size_t shortest_secret = 4;
inline constexpr std::size_t longest_secret = 64 * kibibyte;

// Where a secret that names no header and no query key may go.
inline constexpr auto usual_credential_headers = names(
    "Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token", "X-Auth-Token");

enum class OAuthGrant : std::uint8_t { client_credentials, token_exchange };
constexpr auto names_of(OAuthGrant) {
  return names("client_credentials", "token_exchange");
}

// The value is not sent to the hosts. It buys a short-lived token for each operation, which is.
struct OAuthSource {
  OAuthGrant grant = OAuthGrant::client_credentials;
  std::string token_url;
  std::string client_id;
  std::string scope;
  std::string audience;
  // For token_exchange: the secret that holds the subject token, while the value is the client's
  // secret. Empty: the value is the subject token.
  std::string subject_secret;
  std::string subject_token_type;  // empty: an access token

  static void describe(auto& self, auto& field) {
    field("grant", self.grant);
    field("token_url", self.token_url, required);
    field("client_id", self.client_id);
    field("scope", self.scope);
    field("audience", self.audience);
    field("subject_secret", self.subject_secret);
    field("subject_token_type", self.subject_token_type);
  }
};

struct SecretBinding {
  std::vector<std::string> hosts;    // written as network rules, but no port means any port
  std::vector<std::string> headers;  // Authorization includes the inside of Basic
  std::vector<std::string> query_keys;
  bool plain_http = false;           // it may also be sent without TLS
  std::string known_hosts;           // for an SSH key: the only host keys that it signs for
  std::optional<std::string> vault;  // "PATH#FIELD": the value is read from there at each use
  std::optional<OAuthSource> oauth;
  // With either, only these users and the members of these groups may use it.
  std::vector<std::string> users;
  std::vector<std::string> groups;
  std::vector<std::string> capabilities;  // with any, only these may use it, and no sandbox
  // It has no value. Each operation gets a workload token for this audience.
  std::optional<std::string> workload_audience;
  // It has no hosts or headers of its own, and goes where a rule's `send_secrets` lets it.
  bool hosts_by_policy = false;
  std::vector<std::string> fields;  // of a form or a JSON body, whose whole value it may be

  bool has_header(std::string_view name) const;
  bool has_stored_value() const { return !vault && !workload_audience; }
  bool is_minted() const { return oauth || workload_audience; }

  static void describe(auto& self, auto& field) {
    field("hosts", self.hosts);
    field("headers", self.headers);
    field("query_keys", self.query_keys);
    field("plain_http", self.plain_http);
    field("known_hosts", self.known_hosts);
    field("vault", self.vault);
    field("oauth", self.oauth);
    field("users", self.users);
    field("groups", self.groups);
    field("capabilities", self.capabilities);
    field("workload_audience", self.workload_audience);
    field("hosts_by_policy", self.hosts_by_policy);
    field("fields", self.fields);
  }
};

struct SecretRequest {
  std::string tenant;  // empty: the caller's
  std::string name;
  std::string value;  // empty with `vault` or `workload_audience`
  SecretBinding binding;
  std::optional<Duration> ttl;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("name", self.name, required);
    field("value", self.value);
    SecretBinding::describe(self.binding, field);
    field("ttl_ms", self.ttl);
  }
};

struct SecretRecord {
  std::string secret_id;  // new each time that the secret is set
  std::string tenant;
  std::string name;
  SecretBinding binding;
  Time created_at;
  std::optional<Time> expires_at;

  static void describe(auto& self, auto& field) {
    field("secret_id", self.secret_id);
    field("tenant", self.tenant);
    field("name", self.name);
    SecretBinding::describe(self.binding, field);
    field("created_at", self.created_at);
    field("expires_at", self.expires_at);
  }
};

// Both throw `invalid`.
void validate_secret_places(const SecretBinding& binding);
void validate_credential_header(const std::string& header);

}  // namespace provost
