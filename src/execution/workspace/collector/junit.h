// Counts the test cases of a JUnit XML report.
#pragma once

#include <optional>

#include "contract/verdict.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

// Goes by the `testcase` elements, not by the totals that a report states. Nothing if it is no
// well-formed report, declares an entity, is nested deeper than 64 or is larger than 64 MiB.
std::optional<TestCounts> count_tests(const TreeEntry& report);

}  // namespace provost
