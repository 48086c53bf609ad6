// The hunks of one text file. They apply at exactly the lines that they name, or not at all.
#pragma once

#include <string>
#include <string_view>

#include "execution/workspace/patch/line_reader.h"

namespace provost {

// Each takes one or more hunks.
void skip_hunks(LineReader& lines);
std::string apply_hunks(LineReader& lines, std::string_view original);

}  // namespace provost
