// The operator's view of the network, as config.yaml states it under `network` and `vault`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

class Node;

struct VaultSettings {
  std::string address;     // a URL without a final slash
  std::string token_file;  // read at each use, so an agent of Vault's can renew it
  std::string name_space;

  static void describe(auto& self, auto& field) {
    field("address", self.address, required);
    field("token_file", self.token_file, required);
    field("namespace", self.name_space);
  }
};

struct NetworkSettings {
  // By name or wildcard: an address, or a range within which DNS may answer.
  std::map<std::string, std::string> hosts;
  std::vector<std::string> ca_files;
  std::optional<std::string> upstream_proxy;
  std::vector<std::string> protected_destinations;
  std::optional<VaultSettings> vault;
  std::vector<std::string> database_servers;  // those of `store.postgresql`, each HOST:PORT

  // From the root of config.yaml. Throws `invalid`, naming the place.
  static NetworkSettings read(const Node& root);
};

}  // namespace provost
