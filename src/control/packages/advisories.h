// Known vulnerabilities, from files in the OSV format. Immutable.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "control/packages/package_settings.h"

namespace provost {

struct Advisory {
  std::string id;
  std::vector<std::string> aliases;
  std::optional<Severity> severity;  // its own, or else that of an alias
};

struct AdvisorySubject {
  Ecosystem ecosystem = Ecosystem::npm;
  std::string name;  // for apt, that of its source package
  std::string version;
  std::string distribution;  // for apt, as in "Debian:12"
};

// As in "Debian:12", from the text of an os-release file. Empty for any other system.
std::string distribution_in(std::string_view os_release);

// The base score of a CVSS 3 vector. Nothing for any other text.
std::optional<double> cvss_score(std::string_view vector);

class Advisories {
 public:
  // A file with one entry, an array or JSON Lines of them, or a folder of such `.json` files.
  // Throws, naming the file.
  explicit Advisories(const std::string& path);

  std::vector<Advisory> of(const AdvisorySubject& subject) const;

 private:
  struct Affected {
    Advisory advisory;
    std::string distribution;
    std::vector<std::string> versions;
    // The events of each range, by version: "introduced", "fixed" or "last_affected".
    std::vector<std::vector<std::pair<std::string, std::string>>> ranges;

    bool covers(const AdvisorySubject& subject) const;
  };

  void read(const std::string& file);
  void add(const json::value& entry, const std::string& file);

  std::multimap<std::pair<Ecosystem, std::string>, Affected> affected_;
};

}  // namespace provost
