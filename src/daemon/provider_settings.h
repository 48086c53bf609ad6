// `providers`, `provider_order` and `least_isolation` of config.yaml.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "contract/decision.h"
#include "execution/providers/remote/settings.h"

namespace provost {

class Node;

// A relative path is below `folder`.
FleetSettings read_fleet_settings(const Node& root, const std::string& folder);
std::map<Risk, Isolation> read_least_isolation(const Node& root);

// Sockets and files that give power over a provider. They need not exist.
std::vector<std::string> credential_files_of(const FleetSettings& settings);

}  // namespace provost
