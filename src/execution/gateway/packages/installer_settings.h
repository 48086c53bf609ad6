// What points the installers in a sandbox to their registries. None of it holds a credential.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "contract/egress.h"
#include "control/packages/package_settings.h"

namespace provost {

struct InstallerSettings {
  std::map<std::string, std::string> variables;
  std::vector<GatewayFile> files;
};

InstallerSettings settings_for_installers(Ecosystem ecosystem,
                                          const std::vector<PackageSource>& sources,
                                          const std::vector<std::string>& apt_lines);

}  // namespace provost
