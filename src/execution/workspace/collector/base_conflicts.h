// Notices when a live base has changed under a path that the action changed too. The patch is made
// against the base as it is afterwards, so applying it there would undo the user's edit.
#pragma once

#include <string>

#include "base/time.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

// Ask after the base's file has been read, so that no later save can be missed. It errs towards
// yes: a change of permissions counts too.
bool base_changed_since(Time mounted_at, int base, const std::string& path, const TreeEntry& before,
                        bool was_copied_up);

}  // namespace provost
