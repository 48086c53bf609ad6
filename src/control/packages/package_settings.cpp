#include "control/packages/package_settings.h"

#include <algorithm>

#include "base/document.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/grants.h"
#include "contract/identity.h"
#include "contract/network_rule.h"
#include "contract/validation.h"

namespace provost {
namespace {

auto parsed_from(const Node& node, const auto& parse) {
  const std::string text = node.text();
  try {
    return parse(text);
  } catch (const Error& error) {
    node.refuse(printable(error.what()));
  }
}

std::vector<Node> one_or_many(const std::optional<Node>& node) {
  if (!node || node->value().is_null()) {
    return {};
  }
  return node->value().is_array() ? node->items() : std::vector{*node};
}

// At the last `@` that does not begin a scope.
std::pair<std::string, std::string> name_and_version(Ecosystem ecosystem, const std::string& text) {
  const std::size_t at = text.rfind('@');
  const std::size_t end = at == 0 || at == std::string::npos ? text.size() : at;
  if (end == 0 || text.find_first_of(" <>=^") != std::string::npos) {
    refuse_input("expected NAME or NAME@VERSION, in which `*` stands for any text");
  }
  return {normal_name(ecosystem, text.substr(0, end)), text.substr(std::min(end + 1, text.size()))};
}

std::vector<std::string> read_name_patterns(Ecosystem ecosystem, const std::optional<Node>& list) {
  std::vector<std::string> patterns;
  for (const Node& item : one_or_many(list)) {
    patterns.push_back(parsed_from(item, [&](const std::string& text) {
      const auto [name, version] = name_and_version(ecosystem, text);
      return version.empty() ? name : std::string(name).append("@").append(version);
    }));
  }
  return patterns;
}

void read_pins(Ecosystem ecosystem, const Node& pins, EcosystemSettings& settings) {
  for (const auto& [key, hashes] : pins.members()) {
    if (key.rfind('@') == 0 || key.rfind('@') == std::string::npos || key.ends_with('@') ||
        key.find_first_of("* <>=^") != std::string::npos) {
      hashes.refuse("a pin is NAME@VERSION, without patterns");
    }
    const auto [name, version] = name_and_version(ecosystem, key);
    auto& digests = settings.pins[name][version];
    for (const Node& hash : one_or_many(hashes)) {
      const auto digest = parse_package_digest(hash.text());
      if (!digest || digest->first == "sha1") {
        hash.refuse("expected sha256:HEX, sha512:HEX, or npm's sha512-BASE64");
      }
      digests.push_back(*digest);
    }
  }
}

PackageSource source_in_apt_line(const std::string& line) {
  const std::vector<std::string> words = split(line, ' ');
  const auto url =
      std::ranges::find_if(words, [](const auto& one) { return one.starts_with("http"); });
  if (!line.starts_with("deb ") || url == words.end() || url + 1 == words.end() ||
      url->find('@') != std::string::npos || line != printable(line)) {
    refuse_input(
        "expected `deb [OPTIONS] URL SUITE [COMPONENT...]`, with any password in `secret`");
  }
  return PackageSource::at(*url);
}

void read_sources(const Node& node, EcosystemSettings& settings) {
  if (node.find("registry") || node.find("sources")) {
    settings.sources.clear();
    settings.apt_lines.clear();
    settings.secret.clear();
  }
  for (const Node& url : one_or_many(node.find("registry"))) {
    settings.sources.push_back(
        parsed_from(url, [](const std::string& text) { return PackageSource::at(text); }));
  }
  for (const Node& line : one_or_many(node.find("sources"))) {
    settings.sources.push_back(parsed_from(line, source_in_apt_line));
    settings.apt_lines.push_back(line.text());
  }
  if (const std::optional<Node> scopes = node.find("scopes")) {
    for (const auto& entry : scopes->members()) {
      if (!entry.first.starts_with('@') || settings.sources.empty()) {
        entry.second.refuse("a scope starts with @, and needs a `registry` beside `scopes`");
      }
      std::erase_if(settings.sources, [&](const auto& one) { return one.scope == entry.first; });
      settings.sources.push_back(parsed_from(entry.second, [&](const std::string& text) {
        return PackageSource::at(text, entry.first);
      }));
    }
  }
  if (const std::optional<Node> database = node.find("checksums")) {
    if (!node.find("registry")) {
      database->refuse("this needs a `registry` beside it");
    }
    settings.sources.push_back(parsed_from(*database, [](const std::string& text) {
      return PackageSource::at(text, std::string(checksums_scope));
    }));
  }
  for (const Node& host : one_or_many(node.find("download_hosts"))) {
    settings.download_hosts.push_back(parsed_from(host, [](const std::string& text) {
      if (const NetworkRule rule(text); rule.is_for_requests() || rule.is_group()) {
        refuse_input("expected HOST or HOST:PORT");
      }
      return text;
    }));
  }
}

void require_keys_of(Ecosystem ecosystem, const Node& node) {
  std::vector<std::string_view> known{
      "registry",    "download_hosts",  "secret",           "allow",   "deny",
      "admit",       "look_alikes",     "popular",          "min_age", "pins",
      "only_pinned", "vulnerabilities", "ignore_advisories"};
  if (ecosystem == Ecosystem::npm) {
    known.emplace_back("scopes");
  }
  if (ecosystem == Ecosystem::go) {
    known.emplace_back("checksums");
  }
  if (ecosystem == Ecosystem::apt) {
    known.insert(known.end(), {"sources", "distribution"});
  }
  if (ecosystem != Ecosystem::go && ecosystem != Ecosystem::maven) {
    known.emplace_back("install_scripts");
  }
  node.allow_only(known);
}

void read_package_rules(Ecosystem ecosystem, const Node& node, EcosystemSettings& settings) {
  const auto is_denied = [](const Node& choice) {
    return choice.choice(names("allow", "deny")) == 1;
  };
  if (node.find("allow")) {
    settings.allow = read_name_patterns(ecosystem, node.find("allow"));
    if (settings.allow.empty()) {
      node.at("allow").refuse("name a package, or leave this out to allow all");
    }
  }
  for (const auto& [key, list] : {std::pair{"deny", &settings.deny},
                                  {"admit", &settings.admit},
                                  {"popular", &settings.popular}}) {
    std::ranges::move(read_name_patterns(ecosystem, node.find(key)), std::back_inserter(*list));
  }
  if (const std::optional<Node> choice = node.find("look_alikes")) {
    settings.refuses_look_alikes = is_denied(*choice);
  }
  if (const std::optional<Node> age = node.find("min_age")) {
    settings.min_age = parsed_from(*age, parse_duration);
  }
  if (const std::optional<Node> pins = node.find("pins")) {
    read_pins(ecosystem, *pins, settings);
  }
  if (const std::optional<Node> only = node.find("only_pinned")) {
    settings.only_pinned = only->boolean();
  }
  if (const std::optional<Node> scripts = node.find("install_scripts")) {
    settings.scripts_of.emplace();
    if (scripts->value().is_array()) {
      settings.scripts_of = read_name_patterns(ecosystem, scripts);
    } else if (!is_denied(*scripts)) {
      settings.scripts_of.reset();
    }
  }
  if (const std::optional<Node> least = node.find("vulnerabilities")) {
    settings.refused_severity = static_cast<Severity>(least->choice(names_of(Severity())));
  }
  for (const Node& id : one_or_many(node.find("ignore_advisories"))) {
    settings.ignored_advisories.push_back(id.text());
  }
}

// On top of what `all` has of the common section.
void read_ecosystems(const Node& section, const std::string& tenant, bool has_advisories,
                     PackageSettings::ByEcosystem& all) {
  for (const std::string_view name : names_of(Ecosystem())) {
    const std::optional<Node> node = section.find(name);
    if (!node) {
      continue;
    }
    const Ecosystem ecosystem = ecosystem_of_group("@" + std::string(name)).value();
    EcosystemSettings& settings = all[ecosystem];
    require_keys_of(ecosystem, *node);
    read_sources(*node, settings);
    read_package_rules(ecosystem, *node, settings);
    if (node->find("vulnerabilities") && !has_advisories) {
      node->at("vulnerabilities").refuse("this needs the advisories in `packages.osv`");
    }
    if (const std::optional<Node> secret = node->find("secret")) {
      parsed_from(*secret, validate_secret_name);
      settings.secret = secret->text();
      settings.secret_tenant = tenant;
    }
    if (const std::optional<Node> distribution = node->find("distribution")) {
      settings.distribution = distribution->text();
    }
  }
}

void read_common_section(const Node& section, const std::string& folder,
                         PackageSettings& settings) {
  section.allow_only(
      names("npm", "pip", "apt", "cargo", "go", "maven", "osv", "cache_size", "piped_downloads"));
  if (const std::optional<Node> osv = section.find("osv")) {
    const std::string path = osv->text();
    settings.advisories_path = path.starts_with('/') ? path : path_below(folder, path);
  }
  if (const std::optional<Node> size = section.find("cache_size")) {
    settings.cache_size = parsed_from(*size, parse_size);
  }
  const std::optional<Node> piped = section.find("piped_downloads");
  settings.piped_downloads =
      piped ? static_cast<Effect>(piped->choice(names_of(Effect()))) : Effect::deny;
  read_ecosystems(section, Identity::owner().tenant, !settings.advisories_path.empty(),
                  settings.by_tenant[""]);
}

}  // namespace

PackageSource PackageSource::at(std::string_view url, std::string scope) {
  url.remove_prefix(url.starts_with("sparse+") ? 7 : 0);
  const http::WebUrl parsed = http::parse_web_url(url);
  const std::optional<Host> host = Host::parse(parsed.address.host);
  if (!host || parsed.target.find_first_of("?'\"&<") != std::string::npos) {
    refuse_input("expected the URL of a registry, without a query");
  }
  const bool is_usual_port = parsed.address.port == (parsed.is_https ? 443 : 80);
  return {(parsed.is_https ? "https://" : "http://") +
              host->with_port(is_usual_port ? 0 : parsed.address.port) + parsed.target +
              (parsed.target.ends_with('/') ? "" : "/"),
          std::move(scope),
          parsed.user_info.empty()
              ? ""
              : "Basic " + to_base64(parsed.user_info +
                                     (parsed.user_info.find(':') == std::string::npos ? ":" : ""))};
}

std::optional<PackageDigests::value_type> parse_package_digest(std::string_view text) {
  for (const auto& [algorithm, size] :
       {std::pair<std::string, std::size_t>{"sha1", 40}, {"sha256", 64}, {"sha512", 128}}) {
    if (!text.starts_with(algorithm + ":") && !text.starts_with(algorithm + "-")) {
      continue;
    }
    const std::string_view value = text.substr(algorithm.size() + 1);
    const std::string hex =
        text[algorithm.size()] == ':' ? lower_case(value) : to_hex(from_base64(value).value_or(""));
    if (hex.size() == size && hex.find_first_not_of("0123456789abcdef") == std::string::npos) {
      return PackageDigests::value_type{algorithm, hex};
    }
  }
  return std::nullopt;
}

const EcosystemSettings& PackageSettings::of(const std::string& tenant, Ecosystem ecosystem) const {
  static const EcosystemSettings usual;
  const auto own = by_tenant.find(by_tenant.contains(tenant) ? tenant : "");
  return own != by_tenant.end() && own->second.contains(ecosystem) ? own->second.at(ecosystem)
                                                                   : usual;
}

PackageSettings PackageSettings::read(const Node& root, const std::string& folder) {
  PackageSettings settings;
  // A URL may hold a password.
  const auto state = [&](const std::string& key, const Node& section) {
    settings.statements.push_back(key + ": " + sha256(canonical_json(section.value())));
  };
  if (const std::optional<Node> section = root.find("packages")) {
    read_common_section(*section, folder, settings);
    state("packages", *section);
  }
  const std::optional<Node> tenants = root.find("tenants");
  if (!tenants) {
    return settings;
  }
  for (const auto& [name, tenant] : tenants->members()) {
    if (const auto section = tenant.value().is_null() ? std::nullopt : tenant.find("packages")) {
      section->allow_only(names_of(Ecosystem()));
      ByEcosystem own = settings.by_tenant[""];
      read_ecosystems(*section, name, !settings.advisories_path.empty(), own);
      settings.by_tenant[name] = std::move(own);
      state("tenants." + name + ".packages", *section);
    }
  }
  return settings;
}

}  // namespace provost
