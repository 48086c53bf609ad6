// What the files of a system say about it. They may be hostile, so every result is bounded.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "store/database.h"

namespace provost {

// Nothing if there is no such regular file, or if it is longer than `longest`.
using FileReader =
    std::function<std::optional<std::string>(const std::string& path, std::size_t longest)>;
std::optional<std::string> read_host_file(const std::string& path, std::size_t longest);

using Versions = std::map<std::string, std::string>;

struct PackageList {
  std::string type;  // as in a package URL: deb or apk; empty if no database was found
  Versions versions;

  // The type, then a line for each package.
  std::string to_text() const;
  static PackageList from_text(std::string_view text);
};

std::string read_os_version(const FileReader& read);

// From the database of dpkg or apk, at their usual places.
PackageList read_packages(const FileReader& read);
PackageList parse_dpkg_status(std::string_view text);

// The well-known tools among the packages, and above them those in the folders of `search_path`.
Versions read_tool_versions(const FileReader& read, const PackageList& packages,
                            const std::vector<std::string>& search_path);
std::string browser_version(const PackageList& packages);

// Lists are stored by the hash of their text, and outlast the system that they describe.
void store_packages(Database& database, const std::string& tenant, const std::string& text);
std::optional<PackageList> find_packages(Database& database, const std::string& tenant,
                                         const std::string& content_hash);
// A list that is in use is stored again this often.
inline constexpr Duration package_list_renewal = std::chrono::hours(1);
// Removes the lists that no operation since `oldest` can name, and returns how many.
std::size_t forget_packages(Transaction& transaction, Time oldest);

}  // namespace provost
