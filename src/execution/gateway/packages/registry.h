// One ecosystem's registries, as one session sees them under one version of the policy. Safe to use
// from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "execution/gateway/packages/depot.h"
#include "execution/gateway/packages/registry_client.h"

namespace provost {

struct ListedFile {
  PackageFile file;
  const PackageSource* source = nullptr;
};

class GrantedRegistry {
 public:
  // Throws `invalid` if the group stands for no registry.
  GrantedRegistry(Ecosystem own_ecosystem, std::string own_tenant,
                  std::shared_ptr<const PolicyEdition> own_edition, Facilities& facilities);

  const Ecosystem ecosystem;
  const std::string tenant;
  const std::shared_ptr<const PolicyEdition> edition;
  const EcosystemSettings& settings;
  PackageDepot& depot;
  const std::vector<PackageSource> sources;

  PackageJudge judge() const { return depot.judge(edition->rules.packages, tenant, ecosystem); }

  // Whether the operator has named it, as a sandbox connects to it.
  bool has_own_server(const Host& host, std::uint16_t port) const;
  bool has_download_server(const Host& host, std::uint16_t port) const;

  // A scope is never looked for in another registry.
  std::vector<const PackageSource*> sources_for(const std::string& name) const;

  // Throws if the registry's credential cannot be had.
  UpstreamAccess access_to(const PackageUrl& url, const PackageSource& source);
  // A registry might quote what it was sent.
  std::string without_credentials(std::string text) const;

  void list(const PackageSource& source, const std::vector<PackageFile>& files);
  // `place` is its server, as a sandbox connects to it, a slash and its plain path.
  std::optional<ListedFile> listed_at(const std::string& place) const;

  // For cargo. Empty until it is set.
  std::string download_pattern(const PackageSource& source) const;
  void set_download_pattern(const PackageSource& source, std::string pattern);

 private:
  std::string authorization_from_secret(const PackageUrl& url);

  Facilities& facilities_;
  std::mutex issuing_;
  std::unique_ptr<Credential> credential_;

  mutable std::mutex mutex_;
  std::map<std::string, ListedFile> listed_;
  std::map<std::string, std::string> download_patterns_;
  std::vector<NamedValue> sent_;
  SharedPatterns sent_patterns_;
};

}  // namespace provost
