// A provider of the user's config.yaml, for a throwaway home to use too. Each home labels its
// machines with a random id and lists only those, so neither sweeps or counts the other's.
#pragma once

#include <string>

#include "base/json.h"

namespace provost::trial {

struct BorrowedProvider {
  std::string name = "local";
  // The parts of a config that make it the only choice, and that reach it and its images.
  json::object sections;

  // Reads nothing for `local`. Throws `invalid` if the file has no such provider.
  static BorrowedProvider from_config(const std::string& config_file, const std::string& name);

  // `config` is the text of a config.yaml. Its values win, and lists are joined.
  std::string added_to(const std::string& config) const;
};

}  // namespace provost::trial
