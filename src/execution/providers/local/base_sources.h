// Works out what a captured base is copied from.
#pragma once

#include <string>
#include <vector>

#include "contract/environment_spec.h"
#include "execution/providers/local/store_folder.h"
#include "execution/providers/local/tree_copy.h"

namespace provost {

struct BaseSources {
  BaseShape shape;
  std::vector<TreeSource> trees;
  uid_t owner = 0;
  // Captures with one key have the same parts, so one can lie on top of another.
  std::string key;
};

// Leaves out what the spec hides, and `own_paths`.
// With `spec.write` they are for FileStore::digest_in_place().
BaseSources find_base_sources(const EnvironmentSpec& spec,
                              const std::vector<std::string>& owner_homes,
                              const std::vector<std::string>& own_paths);

}  // namespace provost
