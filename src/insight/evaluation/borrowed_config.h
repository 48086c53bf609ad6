// A user's config.yaml, for a throwaway home.
#pragma once

#include <string>
#include <vector>

#include "insight/trial/throwaway_home.h"

namespace provost::evaluation {

struct BorrowedConfig {
  // Its paths are absolute. The providers are apart, so that the home cleans up after itself there.
  std::string text;
  trial::BorrowedProvider provider;
  trial::FileTexts capability_files;  // by their paths below the home
  // The keys that would join the home to the real daemon's port, records, collector or approvers.
  std::vector<std::string> left_out;

  // `path` is absolute.
  static BorrowedConfig read(const std::string& path);
};

}  // namespace provost::evaluation
