// The two helper programs that `provostd` holds. Each returns its exit code and explains a failure
// on standard error.
#pragma once

#include <span>

namespace provost {

// `provostd collect`, which speaks the protocol of contract/collection.h.
int collect_main();

// `provostd merge ORIGINAL YOURS THEIRS`: writes the three-way merge of these files to standard
// output. `arguments` are the words after `merge`. Exits with 0, or 1 for a conflict, or 2.
int merge_main(std::span<char* const> arguments);

}  // namespace provost
