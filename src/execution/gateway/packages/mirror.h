// A session's groups, such as `@npm`. The gateway answers the connections to their registries
// itself, so that only reads are possible, and each package is judged. Safe to use from many
// threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "execution/gateway/packages/installer_settings.h"
#include "execution/gateway/packages/registry.h"

namespace provost {

class PackageMirror {
 public:
  explicit PackageMirror(Warrant& warrant) : warrant_(warrant) {}

  // Those that answer for this server now. None: it is an ordinary destination. Throws if a
  // group no longer stands for a registry.
  std::vector<std::shared_ptr<GrantedRegistry>> registries_at(const Host& host, std::uint16_t port);

 private:
  std::shared_ptr<GrantedRegistry> registry_of(Ecosystem ecosystem);

  Warrant& warrant_;
  std::mutex mutex_;
  std::map<Ecosystem, std::shared_ptr<GrantedRegistry>> registries_;
};

// For the groups in these grants. Throws `invalid` if one stands for no registry.
InstallerSettings installer_settings_of(Facilities& facilities, const std::string& tenant,
                                        const Grants& grants);
// For the registries that config.yaml names, which an environment may be granted later.
std::vector<GatewayFile> configured_installer_files(const PolicyEdition& edition,
                                                    const std::string& tenant);

}  // namespace provost
