// How one kind of registry names its files and lists them. All of it is pure.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "contract/scanner.h"
#include "control/packages/package_judge.h"

namespace provost {

// What an installer asks for. Anything else is not passed on.
struct PackageAsk {
  enum class Kind : std::uint8_t {
    file,      // of a package
    index,     // that lists the files of `file.name`
    metadata,  // which holds no package
  };

  Kind kind = Kind::metadata;
  PackageFile file;
};

struct PackageIndex {
  std::string name;
  std::string url;  // after redirects
  std::string content_type;
  std::string body;
  std::string download_pattern;  // for cargo
  // Whether an installer would get to that URL past the gateway's rules, by another grant. It is
  // then given one below `registry_url` instead.
  std::function<bool(const std::string& url)> is_unguarded;
  std::string registry_url;
  std::vector<PackageFile> files;
};

class Dialect {
 public:
  Dialect() = default;
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  virtual ~Dialect() = default;

  // `path` is decoded, and starts after the registry's URL.
  virtual std::optional<PackageAsk> read_path(const std::string& path) const = 0;
  // For the whole path of a download that may be anywhere.
  virtual std::optional<PackageFile> guess_file(const std::string& /*path*/) const {
    return std::nullopt;
  }

  // Below the registry's URL. Empty if the registry has no index for each name.
  virtual std::string index_path(const std::string& /*name*/) const { return {}; }
  // What to accept for an index, given what the installer does.
  virtual std::string index_types(const std::string& /*accepted*/, bool /*needs_times*/) const {
    return "*/*";
  }
  // Lists its files, and marks in its body the versions that would be refused, so that an installer
  // which has a choice takes another.
  virtual void read_index(PackageIndex& /*index*/, const PackageJudge& /*judge*/) const {}
  // Whether the installer shows why it got no index.
  virtual bool shows_refused_index() const { return true; }

  // The members of a package that tell whether it runs code as it is installed.
  virtual std::vector<std::string> script_members() const { return {}; }
  virtual bool has_scripts(const ScanReport& report) const { return !report.members.empty(); }
};

// Its `dl` is the pattern of a cargo registry's downloads.
inline constexpr std::string_view cargo_config_path = "config.json";

const Dialect& dialect_of(Ecosystem ecosystem);

const Dialect& npm_dialect();
const Dialect& pip_dialect();
const Dialect& cargo_dialect();

// Empty unless both are sound. It has no fragment and no password.
std::string resolve_web_link(const std::string& base, const std::string& link);

}  // namespace provost
