// Program::files: carries out one FileAction in the current folder, with this process's rights.
#pragma once

#include <string>
#include <string_view>

#include "execution/workspace/files/entries.h"

namespace provost {

// Uses the three standard descriptors, and returns a FileExit. Never throws.
int run_file_action(std::string_view action_json, const std::string& home, AccountNames read_names);

}  // namespace provost
