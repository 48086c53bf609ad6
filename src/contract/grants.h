// What a command may reach beyond its environment, and which secrets it may use there.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "contract/added_headers.h"

namespace provost {

enum class NetworkLevel : std::uint8_t { none, allowlist, open };
constexpr auto names_of(NetworkLevel) {
  return names("none", "allowlist", "open");
}

struct NetworkPolicy {
  std::optional<NetworkLevel> stated_level;
  std::vector<std::string> allow;  // see network_rule.h
  // Both count both directions of all connections together.
  std::optional<std::uint64_t> bytes_per_second;
  std::optional<std::uint64_t> max_bytes;
  // Ranges of addresses that are not reached, under any name, whatever the rest allows.
  std::vector<std::string> deny;
  std::vector<std::string> deny_except;  // hosts and ports; they still need to be allowed

  NetworkLevel level() const {
    return stated_level.value_or(allow.empty() ? NetworkLevel::none : NetworkLevel::allowlist);
  }

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("level", self.stated_level);
    field("allow", self.allow);
    field("bytes_per_second", self.bytes_per_second);
    field("max_bytes", self.max_bytes);
    field("deny", self.deny);
    field("deny_except", self.deny_except);
  }
};

struct Grants {
  NetworkPolicy network;
  std::vector<std::string> secrets;          // $NAME holds a placeholder
  std::vector<std::string> ssh_keys;         // an SSH agent signs with these
  std::vector<std::string> exposed_secrets;  // $NAME holds the value
  std::vector<AddedHeaders> headers;         // only the first that is for a host counts
  std::vector<SecretRoute> routes;  // of those of its secrets that have no hosts of their own
  std::map<std::string, std::string> placeholders;  // by secret: its own, in place of a random one

  bool has_network() const { return network.level() != NetworkLevel::none; }
  // Such as `@npm`.
  bool has_groups() const;
  // Of all kinds, and those in headers.
  std::vector<std::string> secret_names() const;
  // Without those that are only in headers.
  std::vector<std::string> handed_secrets() const;
  // Those that the gateway puts into requests.
  std::vector<std::string> sent_secrets() const;
  // What is left for an install: the groups such as `@npm`, and the limits.
  Grants for_install() const;
  // With the headers that have it. Returns whether it was there.
  bool drop_secret(const std::string& name);

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("network", self.network);
    field("secrets", self.secrets);
    field("ssh_keys", self.ssh_keys);
    field("unsafe_expose_secrets", self.exposed_secrets);
    field("headers", self.headers);
    field("send_secrets", self.routes);
    field("placeholders", self.placeholders);
  }
};

// It becomes a variable's name: 1 to 128 of A-Z a-z 0-9 _, not starting with a digit.
void validate_secret_name(std::string_view name);

}  // namespace provost
