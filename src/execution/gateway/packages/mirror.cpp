#include "execution/gateway/packages/mirror.h"

#include <algorithm>

#include "base/text.h"

namespace provost {

std::vector<std::shared_ptr<GrantedRegistry>> PackageMirror::registries_at(const Host& host,
                                                                           std::uint16_t port) {
  if (!warrant_.holdings()->terms.grants.has_groups()) {
    return {};
  }
  warrant_.facilities.fresh_edition();
  const std::shared_ptr<const DestinationRules> rules = warrant_.rules();
  std::vector<std::shared_ptr<GrantedRegistry>> found;
  for (const Ecosystem ecosystem : rules->ecosystems()) {
    // An index can name any host, and must not take one away that has a grant of its own.
    if (auto registry = registry_of(ecosystem);
        registry->has_own_server(host, port) ||
        (registry->has_download_server(host, port) && !rules->judge_name(host, port).allowed)) {
      found.push_back(std::move(registry));
    }
  }
  return found;
}

std::shared_ptr<GrantedRegistry> PackageMirror::registry_of(Ecosystem ecosystem) {
  const std::shared_ptr<const PolicyEdition> edition = warrant_.facilities.edition();
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<GrantedRegistry>& registry = registries_[ecosystem];
  if (!registry || registry->edition != edition ||
      registry->sources != registry->depot.sources(ecosystem, registry->settings)) {
    registry = std::make_shared<GrantedRegistry>(ecosystem, warrant_.holdings()->terms.tenant,
                                                 edition, warrant_.facilities);
  }
  return registry;
}

InstallerSettings installer_settings_of(Facilities& facilities, const std::string& tenant,
                                        const Grants& grants) {
  InstallerSettings all;
  for (const std::string& rule : grants.network.allow) {
    if (const std::optional<Ecosystem> ecosystem = ecosystem_of_group(trim(rule))) {
      const std::shared_ptr<const PolicyEdition> edition = facilities.edition();
      const EcosystemSettings& settings = edition->rules.packages.of(tenant, *ecosystem);
      InstallerSettings own = settings_for_installers(
          *ecosystem, facilities.packages().sources(*ecosystem, settings), settings.apt_lines);
      all.variables.merge(own.variables);
      std::ranges::move(own.files, std::back_inserter(all.files));
    }
  }
  return all;
}

std::vector<GatewayFile> configured_installer_files(const PolicyEdition& edition,
                                                    const std::string& tenant) {
  std::vector<GatewayFile> files;
  for (const Ecosystem ecosystem : {Ecosystem::apt, Ecosystem::cargo, Ecosystem::maven}) {
    if (const EcosystemSettings& own = edition.rules.packages.of(tenant, ecosystem);
        !own.sources.empty()) {
      std::ranges::move(settings_for_installers(ecosystem, own.sources, own.apt_lines).files,
                        std::back_inserter(files));
    }
  }
  return files;
}

}  // namespace provost
