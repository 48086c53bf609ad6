// Packages, as they come in through the gateway.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace provost {

enum class Ecosystem : std::uint8_t { npm, pip, apt, cargo, go, maven };
constexpr auto names_of(Ecosystem) {
  return names("npm", "pip", "apt", "cargo", "go", "maven");
}

// As in "@npm": the network rule that grants reading its registry.
std::string group_of(Ecosystem ecosystem);
std::optional<Ecosystem> ecosystem_of_group(std::string_view rule);

// The one spelling of all that its registry takes for the same name. `*` stays.
std::string normal_name(Ecosystem ecosystem, std::string_view name);

struct FetchedPackage {
  Ecosystem ecosystem = Ecosystem::npm;
  std::string name;
  std::string version;
  std::string content_hash;
  std::string origin;  // its URL, without the query
  // The ids of its advisories. Absent: there is no file to look them up in.
  std::optional<std::vector<std::string>> vulnerabilities;
  bool was_cached = false;

  static void describe(auto& self, auto& field) {
    field("ecosystem", self.ecosystem);
    field("name", self.name);
    field("version", self.version);
    field("content_hash", self.content_hash);
    field("origin", self.origin);
    field("vulnerabilities", self.vulnerabilities);
    field("cached", self.was_cached);
  }
};

}  // namespace provost
