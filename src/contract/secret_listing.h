// A secret as a list shows it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/secret.h"

namespace provost {

struct ListedSecret {
  SecretRecord record;                // only its tenant and name, if it cannot be read
  std::optional<std::string> damage;  // why it can be neither used nor masked

  static void describe(auto& self, auto& field) {
    SecretRecord::describe(self.record, field);
    field("damage", self.damage);
  }
};

// All that is told to those who do not manage secrets.
struct SecretOutline {
  std::string name;
  std::vector<std::string> hosts;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("hosts", self.hosts);
  }
};

}  // namespace provost
