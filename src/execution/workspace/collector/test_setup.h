// Recognises changes that can make tests pass without making the code right. This is advice: a
// project can run its tests through any file.
#pragma once

#include <cstdint>
#include <string_view>

#include "contract/artifact.h"

namespace provost {

enum class TestImpact : std::uint8_t {
  none,
  configuration,  // a file that says how tests are found, built or run
  existing_test,  // a test was modified or deleted
};

// `before` and `after` are the content of a text file, and else empty.
TestImpact test_impact_of(const Change& change, std::string_view before, std::string_view after);

}  // namespace provost
