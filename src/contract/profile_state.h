// What a profile holds. It is in the clear only in the memory of the daemon and of a browser's
// driver, which send it to each other as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/units.h"
#include "contract/network_rule.h"

namespace provost {

inline constexpr std::size_t largest_profile_state = 8 * mebibyte;
inline constexpr std::size_t most_profile_origins = 64;
inline constexpr std::size_t most_left_out_domains = 16;

// The words in its fields are those of the DevTools protocol.
struct StoredCookie {
  std::string name;
  std::string value;
  std::string domain;  // with a leading dot if it is for the names below too
  std::string path;
  std::optional<double> expires;  // in seconds since 1970; absent: a session cookie
  bool http_only = false;
  bool secure = false;
  std::string same_site;
  std::string priority;
  std::string source_scheme;
  std::optional<std::uint16_t> source_port;
  std::string partition;  // the top-level site; empty: it is not partitioned
  bool has_cross_site_ancestor = false;

  bool operator==(const StoredCookie&) const = default;
  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("value", self.value);
    field("domain", self.domain, required);
    field("path", self.path);
    field("expires", self.expires);
    field("http_only", self.http_only);
    field("secure", self.secure);
    field("same_site", self.same_site);
    field("priority", self.priority);
    field("source_scheme", self.source_scheme);
    field("source_port", self.source_port);
    field("partition", self.partition);
    field("has_cross_site_ancestor", self.has_cross_site_ancestor);
  }
};

// Only the driver's script reads the two texts. Empty: it has none of that.
struct StoredOrigin {
  std::string origin;
  std::string local_storage;
  std::string indexed_db;

  bool operator==(const StoredOrigin&) const = default;
  static void describe(auto& self, auto& field) {
    field("origin", self.origin, required);
    field("local_storage", self.local_storage);
    field("indexed_db", self.indexed_db);
  }
};

struct ProfileState {
  std::uint32_t version = 0;
  std::uint64_t revision = 0;  // a driver counts on from the one that it was given
  std::vector<StoredCookie> cookies;
  std::vector<StoredOrigin> origins;
  std::vector<std::string> left_out;  // domains whose cookies were outside the scope

  // These two are not stored. A driver sends the lease back, and nothing if it was given none.
  std::string lease_id;
  std::vector<std::string> hosts;

  static void describe(auto& self, auto& field) {
    field("version", self.version, required);
    field("revision", self.revision);
    field("cookies", self.cookies);
    field("origins", self.origins);
    field("left_out", self.left_out);
    field("lease_id", self.lease_id);
    field("hosts", self.hosts);
  }
};

std::string write_profile_state(ProfileState state);
// Throws `invalid` or `too_large`, and never quotes the text.
ProfileState read_profile_state(std::string_view text);

// Each is a name, `*.` and a name, or an address. Throws `invalid`.
void validate_profile_hosts(const std::vector<std::string>& hosts);

class ProfileScope {
 public:
  explicit ProfileScope(const std::vector<std::string>& hosts);

  // A cookie for a whole domain needs that domain's own name, or its wildcard.
  bool has_cookies_of(std::string_view domain) const;
  // Only for one as a browser writes it, such as "https://shop.test:8443".
  bool has_origin(std::string_view origin) const;

  // Drops all that is outside, and notes the domains of such cookies.
  void confine(ProfileState& state) const;

 private:
  bool has_host(std::string_view text) const;

  std::vector<NetworkRule> rules_;
};

}  // namespace provost
