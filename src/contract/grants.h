// What a command may reach beyond its environment, and which secrets it may use there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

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

  NetworkLevel level() const {
    return stated_level.value_or(allow.empty() ? NetworkLevel::none : NetworkLevel::allowlist);
  }

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("level", self.stated_level);
    field("allow", self.allow);
    field("bytes_per_second", self.bytes_per_second);
    field("max_bytes", self.max_bytes);
  }
};

struct Grants {
  NetworkPolicy network;
  std::vector<std::string> secrets;          // $NAME holds a placeholder
  std::vector<std::string> ssh_keys;         // an SSH agent signs with these
  std::vector<std::string> exposed_secrets;  // $NAME holds the value

  bool has_network() const { return network.level() != NetworkLevel::none; }
  // Of all three kinds.
  std::vector<std::string> secret_names() const;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("network", self.network);
    field("secrets", self.secrets);
    field("ssh_keys", self.ssh_keys);
    field("unsafe_expose_secrets", self.exposed_secrets);
  }
};

// It becomes a variable's name: 1 to 128 of A-Z a-z 0-9 _, not starting with a digit.
void validate_secret_name(std::string_view name);

}  // namespace provost
