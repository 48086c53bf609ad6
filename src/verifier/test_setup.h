// Notices a patch that changes how the tests are run, and so could make a check pass by itself.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/operation.h"

namespace provost {

// The warning, if there is a command check and the patch has one of `test_setup_changes` or a path
// that a check or set-up command names. This is advice: it reads words, and is no shell parser.
std::optional<std::string> warn_of_test_setup(const Operation& operation,
                                              const std::vector<std::string>& test_setup_changes,
                                              const std::vector<DeclaredCheck>& checks);

}  // namespace provost
