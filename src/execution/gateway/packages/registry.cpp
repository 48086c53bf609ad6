#include "execution/gateway/packages/registry.h"

#include <algorithm>

#include "base/encoding.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/fetching.h"

namespace provost {
namespace {

// What is dropped is listed again when it is asked for.
constexpr std::size_t most_listed_files = 200'000;

}  // namespace

GrantedRegistry::GrantedRegistry(Ecosystem own_ecosystem, std::string own_tenant,
                                 std::shared_ptr<const PolicyEdition> own_edition,
                                 Facilities& facilities)
    : ecosystem(own_ecosystem),
      tenant(std::move(own_tenant)),
      edition(std::move(own_edition)),
      settings(edition->rules.packages.of(tenant, ecosystem)),
      depot(facilities.packages()),
      sources(depot.sources(ecosystem, settings)),
      facilities_(facilities) {}

bool GrantedRegistry::has_own_server(const Host& host, std::uint16_t port) const {
  return std::ranges::any_of(sources,
                             [&](const PackageSource& source) {
                               return PackageUrl(source.url).server_inside() ==
                                      host.with_port(port);
                             }) ||
         std::ranges::any_of(settings.download_hosts, [&](const std::string& rule) {
           return NetworkRule(rule).matches(host, port);
         });
}

bool GrantedRegistry::has_download_server(const Host& host, std::uint16_t port) const {
  return std::ranges::any_of(sources, [&](const PackageSource& source) {
    return depot.is_download_server(tenant + " " + source.url, host.with_port(port));
  });
}

std::vector<const PackageSource*> GrantedRegistry::sources_for(const std::string& name) const {
  const std::string scope = name.starts_with('@') ? name.substr(0, name.find('/')) : "";
  const bool has_own = std::ranges::count(sources, scope, &PackageSource::scope) > 0;
  std::vector<const PackageSource*> found;
  for (const PackageSource& source : sources) {
    if (source.scope == (has_own ? scope : "")) {
      found.push_back(&source);
    }
  }
  return found;
}

UpstreamAccess GrantedRegistry::access_to(const PackageUrl& url, const PackageSource& source) {
  const bool is_registry = url.origin() == PackageUrl(source.url).origin();
  UpstreamAccess access{is_registry ||
                        std::ranges::any_of(settings.download_hosts, [&](const auto& rule) {
                          return NetworkRule(rule).matches(url.host, url.port);
                        })};
  if (access.is_operators && !settings.secret.empty()) {
    access.authorization = authorization_from_secret(url);
  }
  if (is_registry && access.authorization.empty()) {
    access.authorization = source.authorization;
  }
  if (access.authorization.empty()) {
    return access;
  }
  const std::string value = access.authorization.substr(access.authorization.find(' ') + 1);
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(sent_, value, &NamedValue::value) == 0) {
    sent_.push_back({"registry", value});
    if (const std::string pair = from_base64(value).value_or("");
        access.authorization.starts_with("Basic ")) {
      sent_.push_back({"registry", pair.ends_with(':') ? pair.substr(0, pair.size() - 1)
                                                       : pair.substr(pair.find(':') + 1)});
    }
    sent_patterns_ = std::make_shared<const SecretPatterns>(sent_);
  }
  return access;
}

// Empty for a host that the secret is not for.
std::string GrantedRegistry::authorization_from_secret(const PackageUrl& url) {
  const std::scoped_lock lock(issuing_);
  std::optional<Secret> value = credential_ ? credential_->value() : std::nullopt;
  if (!value) {
    const auto ask = [&facilities = facilities_](const FetchRequest& request) {
      Allowance allowance{NetworkPolicy()};
      Leash leash(allowance);
      return fetch(request, facilities, leash);
    };
    const SecretUse use{{settings.secret_tenant, Identity::owner().user, Role::owner}};
    credential_ = Broker::issue(facilities_.secrets(), use, settings.secret,
                                edition->rules.network.vault, ask);
    value = credential_->value();
  }
  const SecretBinding& binding = credential_->record().binding;
  if (!value ||
      std::ranges::none_of(parse_network_rules(binding.hosts, DefaultPorts::any),
                           [&](const auto& own) { return own.matches(url.host, url.port); })) {
    return {};
  }
  if (!url.is_https && !binding.plain_http) {
    throw Error(ErrorKind::invalid, "the secret " + settings.secret +
                                        " goes only over TLS, unless it is set with --plain-http");
  }
  const std::string_view text = value->reveal();
  return text.find(':') == std::string_view::npos ? "Bearer " + std::string(text)
                                                  : "Basic " + to_base64(text);
}

std::string GrantedRegistry::without_credentials(std::string text) const {
  std::unique_lock lock(mutex_);
  const SharedPatterns patterns = sent_patterns_;
  lock.unlock();
  return patterns ? redact(patterns, text, MaskStyle::same_length) : std::move(text);
}

void GrantedRegistry::list(const PackageSource& source, const std::vector<PackageFile>& files) {
  std::map<std::string, ListedFile> found;
  std::set<std::string> servers;
  for (const PackageFile& file : files) {
    try {
      const PackageUrl url(file.url);
      if (const std::optional<std::string> path = url.plain_path()) {
        found[*servers.insert(url.server_inside()).first + "/" + *path] = {file, &source};
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays unlisted, and so is refused
    }
  }
  for (const std::string& server : servers) {
    depot.note_download_server(tenant + " " + source.url, server);
  }
  const std::scoped_lock lock(mutex_);
  if (listed_.size() > most_listed_files) {
    listed_.clear();
  }
  for (auto& [place, listed] : found) {
    // One package's index must not lend its name to another's file.
    const auto [earlier, is_new] = listed_.try_emplace(place, listed);
    if (!is_new && earlier->second.file.name == listed.file.name) {
      earlier->second = std::move(listed);
    }
  }
}

std::optional<ListedFile> GrantedRegistry::listed_at(const std::string& place) const {
  const std::scoped_lock lock(mutex_);
  const auto found = listed_.find(place);
  return found == listed_.end() ? std::nullopt : std::optional(found->second);
}

std::string GrantedRegistry::download_pattern(const PackageSource& source) const {
  const std::scoped_lock lock(mutex_);
  const auto found = download_patterns_.find(source.url);
  return found == download_patterns_.end() ? "" : found->second;
}

void GrantedRegistry::set_download_pattern(const PackageSource& source, std::string pattern) {
  const std::scoped_lock lock(mutex_);
  download_patterns_[source.url] = std::move(pattern);
}

}  // namespace provost
