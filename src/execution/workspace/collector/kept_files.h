// The workspace files that a request asks to keep: exact paths, patterns and JUnit reports.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/workspace/collector/answer.h"

namespace provost {

// For all kept files together. A hole costs the action no disk, but its zeros are sent and stored.
inline constexpr std::uint64_t most_kept_bytes = 16 * gibibyte;
inline constexpr std::uint64_t most_kept_hole_bytes = 256 * mebibyte;

struct KeptFiles {
  std::vector<std::string> irregular_files;  // also those that are there but cannot be kept
  std::optional<TestCounts> tests;
};

// Adds each regular file once. One that would pass `most_kept_files` or a limit above is left out
// with a warning. The exact paths come first.
KeptFiles collect_files(const CollectRequest& request, Answer& answer);

}  // namespace provost
