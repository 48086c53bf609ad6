#include "daemon/identity_settings.h"

#include <algorithm>

#include "base/http/url.h"
#include "base/units.h"
#include "contract/protected_url.h"
#include "contract/validation.h"
#include "daemon/config_values.h"

namespace provost {
namespace {

constexpr Duration longest_session = std::chrono::hours(24);
constexpr Duration longest_workload_token = std::chrono::hours(1);

std::string parse_issuer(const std::string& text) {
  if (!http::parse_web_url(text).user_info.empty() ||
      text.find_first_of("?#") != std::string::npos) {
    refuse_input("an issuer is a URL without a user name, a query or a fragment");
  }
  return text;
}

Duration read_lifetime(const Node& node, Duration longest) {
  const Duration time = parse_at(node, parse_duration);
  if (time < std::chrono::seconds(1) || time > longest) {
    node.refuse("expected a time from 1s to " + format_duration(longest));
  }
  return time;
}

std::string read_word(const Node& node) {
  std::string text = node.text();
  if (text.empty()) {
    node.refuse("this cannot be empty");
  }
  return text;
}

std::vector<std::string> read_words(const Node& node) {
  std::vector<std::string> words;
  for (const Node& item : node.value().is_array() ? node.items() : std::vector{node}) {
    words.push_back(read_word(item));
  }
  return words;
}

// A tenant's own provider says nothing about other tenants.
RoleMapping read_role_mapping(const Node& node, const std::optional<std::string>& own_tenant) {
  if (own_tenant) {
    node.allow_only(names("group", "role"));
  } else {
    node.allow_only(names("group", "role", "tenant"));
  }
  RoleMapping mapping{
      .role = static_cast<Role>(node.at("role").choice(names("agent", "approver", "admin"))),
      .tenant = own_tenant.value_or(Identity::owner().tenant)};
  // `group:` without a value must not mean everybody.
  if (node.value().as_object().contains("group")) {
    mapping.group = read_word(node.at("group"));
  }
  if (const std::optional<Node> tenant = node.find("tenant")) {
    mapping.tenant = parse_at(*tenant, [](const std::string& text) {
      validate_name(text, "the tenant");
      return text;
    });
  }
  return mapping;
}

OidcSettings read_identity_provider(const Node& node,
                                    const std::optional<std::string>& own_tenant) {
  node.allow_only(names("issuer", "client_id", "client_secret_file", "audience", "scopes",
                        "user_claim", "groups_claim", "roles", "session_ttl"));
  OidcSettings oidc{.issuer = parse_at(node.at("issuer"), parse_issuer),
                    .client_id = read_word(node.at("client_id")),
                    .scopes = {"openid", "profile", "email"}};
  if (!is_protected_url(oidc.issuer)) {
    node.at("issuer").refuse("an issuer must be https, unless it is on this machine's loopback");
  }
  if (const std::optional<Node> audience = node.find("audience")) {
    oidc.audiences = read_words(*audience);
  }
  oidc.audiences.push_back(oidc.client_id);
  if (const std::optional<Node> scopes = node.find("scopes")) {
    oidc.scopes = read_words(*scopes);
    if (std::ranges::count(oidc.scopes, "openid") == 0) {
      scopes->refuse("without the scope `openid` there is no ID token");
    }
  }
  if (const std::optional<Node> file = node.find("client_secret_file")) {
    oidc.client_secret_file = parse_at(*file, [](const std::string& text) {
      validate_absolute_path(text, "the file");
      return text;
    });
  }
  for (const auto& [key, claim] :
       {std::pair{"user_claim", &oidc.user_claim}, std::pair{"groups_claim", &oidc.groups_claim}}) {
    if (const std::optional<Node> value = node.find(key)) {
      *claim = read_word(*value);
    }
  }
  if (const std::optional<Node> ttl = node.find("session_ttl")) {
    oidc.session_ttl = read_lifetime(*ttl, longest_session);
  }
  for (const Node& mapping : node.at("roles").items()) {
    oidc.roles.push_back(read_role_mapping(mapping, own_tenant));
  }
  if (oidc.roles.empty()) {
    node.at("roles").refuse("nobody could sign in; add one such as {group: ops, role: approver}");
  }
  return oidc;
}

}  // namespace

std::vector<OidcSettings> read_oidc_settings(const Node& root) {
  std::vector<OidcSettings> providers;
  if (const std::optional<Node> common = root.find("oidc")) {
    providers.push_back(read_identity_provider(*common, std::nullopt));
  }
  if (const std::optional<Node> tenants = root.find("tenants")) {
    for (const auto& [name, tenant] : tenants->members()) {
      if (const auto own = tenant.value().is_null() ? std::nullopt : tenant.find("oidc")) {
        providers.push_back(read_identity_provider(*own, name));
      }
    }
  }
  return providers;
}

WorkloadTokenSettings read_workload_token_settings(const Node& root) {
  WorkloadTokenSettings settings;
  if (const std::optional<Node> node = root.find("workload_tokens")) {
    node->allow_only(names("issuer", "ttl"));
    settings.issuer = parse_at(node->at("issuer"), parse_issuer);
    if (const std::optional<Node> ttl = node->find("ttl")) {
      settings.ttl = read_lifetime(*ttl, longest_workload_token);
    }
  }
  return settings;
}

}  // namespace provost
