// Decides whether a package may come in. Pure: it looks nothing up.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "control/packages/advisories.h"
#include "control/packages/package_settings.h"

namespace provost {

// As far as it is known: from its URL, then from its index, then from its bytes.
struct PackageFile {
  std::string name;  // in its normal form
  std::string version;
  std::string file;  // tells the files of one version apart; may be empty
  std::string url;
  std::string source_name;  // for apt
  PackageDigests digests;
  std::optional<Time> published_at;
  std::optional<bool> has_scripts;

  std::string title() const { return name + "@" + version; }

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("version", self.version);
    field("file", self.file);
    field("url", self.url);
    field("source_name", self.source_name);
    field("digests", self.digests);
    field("published_at", self.published_at);
    field("has_scripts", self.has_scripts);
  }
};

struct PackageObjection {
  std::string rule;
  std::string reason;  // names the package, and what would let it in
};

class PackageJudge {
 public:
  // `settings` must outlive it. `advisories` is null if there are none.
  PackageJudge(Ecosystem ecosystem, const EcosystemSettings& settings,
               std::shared_ptr<const Advisories> advisories, std::string distribution);

  // Only if no version of it could pass.
  std::optional<PackageObjection> object_to_name(const std::string& name) const;
  // What is not known yet is not held against it.
  std::optional<PackageObjection> object_to(const PackageFile& file) const;
  // With its bytes at hand, it is.
  std::optional<PackageObjection> object_to_bytes(const PackageFile& file) const;

  bool forbids_scripts_of(const PackageFile& file) const;
  // Nothing unless hashes are pinned for its version.
  std::optional<bool> matches_pin(const PackageFile& file) const;
  // Nothing if there are no advisories.
  std::optional<std::vector<std::string>> vulnerabilities_of(const PackageFile& file) const;

 private:
  std::vector<Advisory> advisories_of(const PackageFile& file) const;
  std::optional<PackageObjection> object_to_look(const std::string& name) const;
  std::optional<PackageObjection> object_unless_admitted(const PackageFile& file) const;
  std::string key(std::string_view name) const;

  Ecosystem ecosystem_;
  const EcosystemSettings& settings_;
  std::shared_ptr<const Advisories> advisories_;
  std::string distribution_;
};

}  // namespace provost
