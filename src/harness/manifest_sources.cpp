#include "harness/manifest_sources.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t none = std::string_view::npos;
constexpr std::size_t longest_database = 32 * mebibyte;
constexpr std::size_t longest_version_file = 256 * kibibyte;
constexpr std::size_t longest_word = 128;
constexpr std::size_t most_packages = 50'000;
constexpr std::size_t most_search_folders = 64;

// A tool, and then the packages that can hold it.
constexpr std::array tool_packages{"bash bash",       "busybox busybox",
                                   "clang clang",     "curl curl",
                                   "gcc gcc",         "git git",
                                   "go golang-go go", "java default-jre-headless",
                                   "libc libc6 musl", "make make",
                                   "node nodejs",     "npm npm",
                                   "openssl openssl", "perl perl-base perl",
                                   "php php-cli",     "python python3",
                                   "ruby ruby",       "rustc rustc rust"};
constexpr std::array browser_packages{"chromium", "google-chrome-stable", "chromium-browser",
                                      "firefox-esr", "firefox"};

// The version follows `key` on a line of `file`, which lies beside the installation's `bin`.
struct VersionFile {
  std::string_view tool;
  std::string_view file;
  std::string_view key;
};
constexpr std::array<VersionFile, 6> version_files{
    {{"python", "pyvenv.cfg", "version ="},
     {"python", "pyvenv.cfg", "version_info ="},
     {"go", "VERSION", "go"},
     {"java", "release", "JAVA_VERSION="},
     {"npm", "lib/node_modules/npm/package.json", "\"version\":"},
     {"rustc", "lib/rustlib/multirust-channel-manifest.toml", "date ="}}};

void for_each_line(std::string_view text, const std::function<void(std::string_view)>& take) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    take(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

std::string as_word(std::string_view text) {
  constexpr std::string_view wrapping = " \t\r\"',";
  text.remove_prefix(std::min(text.find_first_not_of(wrapping), text.size()));
  text = text.substr(0, text.find_last_not_of(wrapping) + 1);
  return printable(text.substr(0, longest_word));
}

// The rest of the first line that starts with `key`.
std::string value_after(std::string_view text, std::string_view key) {
  std::string value;
  for_each_line(without_bom(text), [&](std::string_view line) {
    if (value.empty() && trim(line).starts_with(key)) {
      value = as_word(trim(line).substr(key.size()));
    }
  });
  return value;
}

// Both databases are paragraphs of `KEY:VALUE` lines.
PackageList parse_database(std::string_view text, std::string type, std::string_view name_key,
                           std::string_view version_key) {
  PackageList list{std::move(type)};
  std::string name;
  std::string version;
  bool is_installed = true;
  const auto take = [&](std::string_view line) {
    if (line.starts_with(name_key)) {
      name = as_word(line.substr(name_key.size()));
    } else if (line.starts_with(version_key)) {
      version = as_word(line.substr(version_key.size()));
    } else if (line.starts_with("Status:")) {
      is_installed = trim(line).ends_with(" installed");
    } else if (line.empty() || line == "\r") {
      if (is_installed && !name.empty() && list.versions.size() < most_packages) {
        list.versions.emplace(name, version);
      }
      name.clear();
      version.clear();
      is_installed = true;
    }
  };
  for_each_line(text, take);
  take("");
  return list;
}

std::string node_version(const FileReader& read, const std::string& prefix) {
  const std::string header =
      read(prefix + "/include/node/node_version.h", longest_version_file).value_or("");
  const std::array parts{value_after(header, "#define NODE_MAJOR_VERSION"),
                         value_after(header, "#define NODE_MINOR_VERSION"),
                         value_after(header, "#define NODE_PATCH_VERSION")};
  return parts[0].empty() ? "" : join(parts, ".");
}

std::string python_version(const FileReader& read, const std::string& prefix) {
  for (int minor = 20; minor >= 6; --minor) {
    const std::string path = prefix + "/include/python3." + std::to_string(minor) + "/patchlevel.h";
    if (const std::optional<std::string> header = read(path, longest_version_file)) {
      return value_after(*header, "#define PY_VERSION ");
    }
  }
  return "";
}

// Adds only the tools that `found` lacks.
void read_installation(const FileReader& read, const std::string& prefix, Versions& found) {
  const auto add = [&](std::string_view tool, std::string version) {
    if (!version.empty()) {
      found.emplace(tool, std::move(version));
    }
  };
  for (const auto& [tool, file, key] : version_files) {
    add(tool, value_after(read(path_below(prefix, file), 2 * mebibyte).value_or(""), key));
  }
  add("node", node_version(read, prefix));
  add("python", python_version(read, prefix));
}

// pyenv and its like run the version that a file beside their shims names.
void read_manager(const FileReader& read, const std::string& root, Versions& found) {
  for (const auto& [folder, tool] : {std::pair{"pyenv", "python"}, std::pair{"rbenv", "ruby"},
                                     std::pair{"nodenv", "node"}, std::pair{"goenv", "go"}}) {
    const std::string version =
        root.ends_with(folder) ? value_after(read(root + "/version", kibibyte).value_or(""), "")
                               : "";
    if (!version.empty() && version != "system") {
      found.emplace(tool, version);
    }
  }
}

}  // namespace

std::optional<std::string> read_host_file(const std::string& path, std::size_t longest) {
  const auto is_fit = [&](const struct stat& status) {
    return S_ISREG(status.st_mode) && static_cast<std::size_t>(status.st_size) <= longest;
  };
  // Opening a device can have effects.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !is_fit(status)) {
    return std::nullopt;
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file || fstat(file.get(), &status) != 0 || !is_fit(status)) {
    return std::nullopt;
  }
  return read_at(file.get(), 0, static_cast<std::size_t>(status.st_size));
}

std::string PackageList::to_text() const {
  std::string text = type + "\n";
  for (const auto& [name, version] : versions) {
    text.append(name).append("\t").append(version).append("\n");
  }
  return text;
}

PackageList PackageList::from_text(std::string_view text) {
  PackageList list{std::string(text.substr(0, text.find('\n')))};
  for_each_line(text, [&](std::string_view line) {
    if (const std::size_t tab = line.find('\t'); tab != none) {
      list.versions.emplace(line.substr(0, tab), line.substr(tab + 1));
    }
  });
  return list;
}

std::string read_os_version(const FileReader& read) {
  std::optional<std::string> release = read("/etc/os-release", longest_version_file);
  release = release ? release : read("/usr/lib/os-release", longest_version_file);
  const std::string text = release.value_or("");
  const std::string pretty = value_after(text, "PRETTY_NAME=");
  return pretty.empty() ? as_word(value_after(text, "ID=") + " " + value_after(text, "VERSION_ID="))
                        : pretty;
}

PackageList parse_dpkg_status(std::string_view text) {
  return parse_database(text, "deb", "Package:", "Version:");
}

PackageList read_packages(const FileReader& read) {
  if (const std::optional<std::string> text = read("/var/lib/dpkg/status", longest_database)) {
    return parse_dpkg_status(*text);
  }
  if (const std::optional<std::string> text = read("/lib/apk/db/installed", longest_database)) {
    return parse_database(*text, "apk", "P:", "V:");
  }
  return {};
}

Versions read_tool_versions(const FileReader& read, const PackageList& packages,
                            const std::vector<std::string>& search_path) {
  Versions found;
  for (const std::string& folder :
       std::span(search_path).first(std::min(search_path.size(), most_search_folders))) {
    if (folder.ends_with("/shims")) {
      read_manager(read, parent_of(folder), found);
    } else if (folder.ends_with("/bin") && folder != "/bin" && folder != "/usr/bin") {
      read_installation(read, parent_of(folder), found);
    }
  }
  for (const char* line : tool_packages) {
    const std::vector<std::string> words = split(line, ' ');
    for (const std::string& package : std::span(words).subspan(1)) {
      if (const auto installed = packages.versions.find(package);
          installed != packages.versions.end()) {
        found.emplace(words.front(), installed->second);
      }
    }
  }
  return found;
}

std::string browser_version(const PackageList& packages) {
  for (const char* name : browser_packages) {
    if (const auto found = packages.versions.find(name); found != packages.versions.end()) {
      return found->first + " " + found->second;
    }
  }
  return "";
}

void store_packages(Database& database, const std::string& tenant, const std::string& text) {
  Transaction transaction = database.begin(Durability::deferred);
  transaction.execute(
      "INSERT INTO package_lists (tenant, content_hash, used_at, packages) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (tenant, content_hash) DO UPDATE SET used_at = $3",
      {tenant, sha256(text), format_time(now()), text});
  transaction.commit();
}

std::optional<PackageList> find_packages(Database& database, const std::string& tenant,
                                         const std::string& content_hash) {
  const std::optional<std::string> text = database.read().find_text(
      "SELECT packages FROM package_lists WHERE tenant = $1 AND content_hash = $2",
      {tenant, content_hash});
  return text ? std::optional(PackageList::from_text(*text)) : std::nullopt;
}

std::size_t forget_packages(Transaction& transaction, Time oldest) {
  return transaction.execute("DELETE FROM package_lists WHERE used_at < $1",
                             {format_time(oldest - package_list_renewal)});
}

}  // namespace provost
