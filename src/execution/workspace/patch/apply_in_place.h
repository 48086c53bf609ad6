// Applies patch.diff to a folder that is thrown away afterwards, such as a check's workspace.
// It gives the same tree as careful_apply.h, without a journal and without syncing.
#pragma once

namespace provost {

// `patch_file` must be a regular file or a memfd, and is read from its start. Every file is checked
// against its blob ids, before and after. Throws `conflict`, naming the path, if the folder does
// not hold what the patch was made from, and `invalid` for a damaged patch. A failure can leave
// the folder half changed.
void apply_in_place(int patch_file, int folder);

}  // namespace provost
