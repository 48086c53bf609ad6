#include "contract/secret.h"

#include <algorithm>

#include "base/error.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/grants.h"
#include "contract/identity.h"
#include "contract/network_rule.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t most_hosts = 100;
constexpr std::size_t most_users = 256;
constexpr std::size_t most_places = 32;
constexpr std::size_t longest_place = 128;
constexpr std::size_t longest_setting = 2 * kibibyte;
constexpr std::size_t longest_known_hosts = 256 * kibibyte;
constexpr Duration longest_ttl = std::chrono::days(3650);

// A secret's name becomes a variable, and the sandbox needs these for itself.
constexpr auto reserved_names = names("PATH", "HOME", "SSH_AUTH_SOCK");

constexpr auto transport_headers =
    names("host", "content-length", "transfer-encoding", "content-encoding", "accept-encoding",
          "expect", "connection", "keep-alive", "te", "trailer", "upgrade", "http2-settings",
          "proxy-connection", "proxy-authenticate", "proxy-authorization");

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(lower_case(text), [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
           punctuation.find(letter) != std::string_view::npos;
  });
}

void validate_own_name(const std::string& name) {
  if (name.find('=') != std::string::npos) {
    refuse_input("a secret's name cannot hold `=`; give the name alone, and the value apart");
  }
  validate_secret_name(name);
  if (std::ranges::count(reserved_names, name) > 0) {
    refuse_input("a secret cannot be called " + name + ": the sandbox needs that variable");
  }
}

void validate_value(const SecretRequest& request) {
  const std::string& value = request.value;
  if (!request.binding.has_stored_value()) {
    if (!value.empty()) {
      refuse_input(request.binding.vault
                       ? "a secret that is read from Vault cannot have a value too"
                       : "a workload token is minted, so it cannot have a value");
    }
  } else if (value.empty()) {
    refuse_input("the secret's value is empty");
  } else if (value.size() < shortest_secret) {
    refuse_input("the secret's value must have at least " + count_of(shortest_secret, "byte") +
                 "; a shorter one cannot be told from ordinary output");
  } else if (value.size() > longest_secret) {
    refuse_input("the secret's value is over the limit of " + format_size(longest_secret));
  } else if (value.find('\0') != std::string::npos) {
    refuse_input("the secret's value has a NUL byte; if it is UTF-16 text, convert it to UTF-8");
  }
}

void validate_vault(const std::string& place) {
  validate_text(place, longest_setting, "the place in Vault");
  const std::size_t mark = place.find('#');
  const std::string path = place.substr(0, mark);
  const std::vector<std::string> parts = split(path, '/');
  if (mark == std::string::npos || mark + 1 == place.size() || parts.empty() ||
      join(parts, "/") != path || std::ranges::count(parts, "..") > 0 ||
      std::ranges::count(parts, ".") > 0) {
    refuse_input("the place in Vault " + in_backticks(place) +
                 " must be PATH#FIELD, as in secret/data/ci#token");
  }
}

// It is never quoted, since it might hold a password.
void validate_token_url(const std::string& text, bool may_be_plain) {
  http::WebUrl url;
  try {
    url = http::parse_web_url(text);
  } catch (const Error& error) {
    refuse_input(std::string("the token URL: ") + error.what());
  }
  if (text.size() > longest_setting || !Host::parse(url.address.host) || !url.user_info.empty()) {
    refuse_input("the token URL must have a valid host, no user name or password, and at most " +
                 format_size(longest_setting));
  }
  if (!url.is_https && !may_be_plain) {
    refuse_input("the token URL must be https, unless the secret allows plain HTTP");
  }
}

void validate_oauth(const SecretRequest& request, const OAuthSource& oauth) {
  validate_token_url(oauth.token_url, request.binding.plain_http);
  validate_text(oauth.client_id, longest_setting, "the client id");
  validate_text(oauth.scope, longest_setting, "the scope");
  validate_text(oauth.audience, longest_setting, "the audience");
  validate_text(oauth.subject_token_type, longest_setting, "the subject token's type");
  const bool has_subject = !oauth.subject_secret.empty();
  const bool is_exchange = oauth.grant == OAuthGrant::token_exchange;
  if (!is_exchange && (has_subject || !oauth.subject_token_type.empty())) {
    refuse_input("a subject and its type are only for the grant token_exchange");
  }
  if ((!is_exchange || has_subject) && oauth.client_id.empty()) {
    refuse_input("the value is the OAuth client's secret, so a client id is needed too");
  }
  if (has_subject) {
    validate_secret_name(oauth.subject_secret);
  }
  if (oauth.subject_secret == request.name) {
    refuse_input("a secret cannot be its own subject; without a subject, its value is exchanged");
  }
  if (!request.binding.known_hosts.empty()) {
    refuse_input("known hosts are for an SSH key, which OAuth cannot mint");
  }
}

void validate_users(const SecretBinding& binding) {
  validate_count(binding.users.size(), most_users, "users");
  for (const std::string& user : binding.users) {
    validate_user(user);
  }
  validate_groups(binding.groups);
  validate_capability_patterns(binding.capabilities);
}

void validate_workload_audience(const SecretBinding& binding, const std::string& audience) {
  if (binding.vault || binding.oauth || !binding.known_hosts.empty()) {
    refuse_input("a workload token cannot also come from Vault or OAuth, or be an SSH key");
  }
  if (audience.empty() || audience.size() > longest_setting || printable(audience) != audience) {
    refuse_input("the workload audience must be plain text of at most " +
                 format_size(longest_setting) + ", and not empty");
  }
  if (audience.starts_with("provost:")) {
    refuse_input("an audience that starts with `provost:` is reserved for tickets");
  }
}

void validate_all_but_value(const SecretRequest& request) {
  if (!request.tenant.empty()) {
    validate_name(request.tenant, "the tenant");
  }
  validate_own_name(request.name);
  const SecretBinding& binding = request.binding;
  if (!binding.hosts_by_policy) {
    validate_secret_places(binding);
  } else if (!binding.hosts.empty() || !binding.headers.empty() || !binding.query_keys.empty() ||
             !binding.fields.empty() || binding.plain_http || !binding.known_hosts.empty()) {
    refuse_input("with `hosts_by_policy`, only policy says where the secret may go");
  }
  validate_users(request.binding);
  if (request.binding.workload_audience) {
    validate_workload_audience(request.binding, *request.binding.workload_audience);
  }
  if (request.binding.vault) {
    validate_vault(*request.binding.vault);
  }
  if (request.binding.oauth) {
    validate_oauth(request, *request.binding.oauth);
  }
  if (request.ttl && (*request.ttl <= Duration::zero() || *request.ttl > longest_ttl)) {
    refuse_input("a secret's lifetime must be from 1ms to " + format_duration(longest_ttl));
  }
}

}  // namespace

void SecretRequest::validate() const {
  validate_value(*this);
  try {
    validate_all_but_value(*this);
  } catch (const Error& error) {
    // Only the start is sought, because a message abbreviates what it quotes.
    const std::string start = printable(utf8_prefix(value, 16));
    if (!start.empty() && std::string_view(error.what()).find(start) != std::string_view::npos) {
      refuse_input("a setting of the secret is not valid, and to say which would show the value");
    }
    throw;
  }
}

void validate_secret_places(const SecretBinding& binding) {
  if (binding.hosts.empty()) {
    refuse_input("a secret needs at least one host that it may be sent to");
  }
  validate_count(binding.hosts.size(), most_hosts, "hosts");
  parse_network_rules(binding.hosts, DefaultPorts::any);
  validate_count(binding.headers.size(), most_places, "headers");
  std::ranges::for_each(binding.headers, validate_credential_header);
  validate_count(binding.query_keys.size(), most_places, "query keys");
  for (const std::string& key : binding.query_keys) {
    if (key.size() > longest_place || !is_made_of(key, "-._~$")) {
      refuse_input("the query key " + in_backticks(key.substr(0, key.find('='))) +
                   " must be a key alone, of 1 to 128 letters, digits or - . _ ~ $");
    }
  }
  validate_count(binding.fields.size(), most_places, "fields");
  for (const std::string& name : binding.fields) {
    if (name.size() > longest_place || !is_made_of(name, "-._$:[]")) {
      refuse_input("the field " + in_backticks(name.substr(0, name.find('='))) +
                   " must be a name alone, of 1 to 128 letters, digits or - . _ $ : [ ]");
    }
  }
  if (binding.known_hosts.size() > longest_known_hosts) {
    refuse_input("the known hosts are over the limit of " + format_size(longest_known_hosts) +
                 "; give only the lines for this key's hosts");
  }
}

void validate_credential_header(const std::string& header) {
  if (header.size() > longest_place || !is_made_of(header, "!#$%&'*+-.^_`|~")) {
    // What follows a colon is most likely a credential.
    refuse_input(in_backticks(header.substr(0, header.find(':'))) +
                 " must be a header's name alone, such as X-Api-Key, of at most 128 bytes");
  }
  if (std::ranges::count(transport_headers, plain_header_name(header)) > 0) {
    refuse_input("the header " + header + " routes or frames a request, so it cannot carry " +
                 "a secret or be added");
  }
}

bool SecretBinding::has_header(std::string_view name) const {
  const auto is_it = [wanted = lower_case(name)](std::string_view own) {
    return lower_case(own) == wanted;
  };
  return headers.empty() && query_keys.empty() && fields.empty()
             ? std::ranges::any_of(usual_credential_headers, is_it)
             : std::ranges::any_of(headers, is_it);
}

}  // namespace provost
