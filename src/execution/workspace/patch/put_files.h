// Puts a check's acceptance files into a workspace that hostile code has prepared.
#pragma once

#include <vector>

#include "contract/check.h"

namespace provost {

// Each file is made anew. Whatever is at its path is removed first, and so is a file or symlink in
// place of one of its folders. Follows no symlink.
void put_files(const std::vector<CheckFile>& files, int folder);

}  // namespace provost
