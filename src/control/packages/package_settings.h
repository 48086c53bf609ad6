// What config.yaml says under `packages`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/units.h"
#include "contract/decision.h"
#include "contract/package.h"

namespace provost {

class Node;

enum class Severity : std::uint8_t { low, moderate, high, critical, never };
constexpr auto names_of(Severity) {
  return names("low", "moderate", "high", "critical", "never");
}

// That of the source which is Go's checksum database.
inline constexpr std::string_view checksums_scope = "checksums";

struct PackageSource {
  std::string url;            // ends in a slash, and has no password
  std::string scope;          // as in "@acme"; empty: it is for all other names
  std::string authorization;  // from the URL or the host's settings; may be empty

  bool operator==(const PackageSource&) const = default;

  // Throws `invalid`.
  static PackageSource at(std::string_view url, std::string scope = {});
};

// By algorithm, each in hex: sha1, sha256 or sha512.
using PackageDigests = std::map<std::string, std::string>;
// From "sha256:HEX" or "sha512-BASE64".
std::optional<PackageDigests::value_type> parse_package_digest(std::string_view text);

// Lists have patterns for NAME or NAME@VERSION.
struct EcosystemSettings {
  std::vector<PackageSource> sources;  // none: those of the host's own settings
  std::vector<std::string> apt_lines;  // in place of an image's own sources
  std::vector<std::string> download_hosts;
  std::string secret;
  std::string secret_tenant;

  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> admit;  // despite its name, its age or its vulnerabilities
  bool refuses_look_alikes = true;
  std::vector<std::string> popular;
  std::optional<Duration> min_age;
  // By name and version. With no digest, any bytes will do.
  std::map<std::string, std::map<std::string, std::vector<PackageDigests::value_type>>> pins;
  bool only_pinned = false;
  std::optional<std::vector<std::string>> scripts_of;  // absent: all may have install scripts
  Severity refused_severity = Severity::high;
  std::vector<std::string> ignored_advisories;
  std::string distribution;  // for apt, as in "Debian:12"; empty: this machine's
};

struct PackageSettings {
  using ByEcosystem = std::map<Ecosystem, EcosystemSettings>;

  std::map<std::string, ByEcosystem> by_tenant;  // those for all others are under the empty name
  std::string advisories_path;
  std::uint64_t cache_size = 10 * gibibyte;
  Effect piped_downloads = Effect::allow;
  std::vector<std::string> statements;  // for the policy's version

  const EcosystemSettings& of(const std::string& tenant, Ecosystem ecosystem) const;

  // From the root of config.yaml, which is in `folder`. Throws `invalid`, naming the place.
  static PackageSettings read(const Node& root, const std::string& folder);
};

}  // namespace provost
