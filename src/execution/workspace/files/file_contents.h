// The file actions on one file's bytes. They follow symlinks, as an editor does.
#pragma once

#include "contract/action.h"

namespace provost {

void read_out_file(const FileAction& action, int output);

// Both change the file at once or not at all, and keep its mode unless the action has one.
void write_file_from(const FileAction& action, int input);
void edit_file(const FileAction& action);

}  // namespace provost
