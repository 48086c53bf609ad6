// What the steps that made a template were granted. It is kept beside the template, whose own
// record everybody in the tenant can read.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "contract/grants.h"

namespace provost {

struct BuildReach {
  NetworkLevel network = NetworkLevel::none;  // the widest
  std::vector<std::string> rules;
  std::vector<std::string> secrets;
  std::vector<std::string> host_paths;

  void add(const BuildReach& more) {
    network = std::max(network, more.network);
    for (const auto list : {&BuildReach::rules, &BuildReach::secrets, &BuildReach::host_paths}) {
      for (const std::string& item : more.*list) {
        if (std::ranges::count(this->*list, item) == 0) {
          (this->*list).push_back(item);
        }
      }
    }
  }

  static void describe(auto& self, auto& field) {
    field("network", self.network);
    field("rules", self.rules);
    field("secrets", self.secrets);
    field("host_paths", self.host_paths);
  }
};

}  // namespace provost
