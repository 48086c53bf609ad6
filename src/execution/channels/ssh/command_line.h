// SSH carries a command as one line for the user's shell.
#pragma once

#include <string>
#include <vector>

namespace provost {

// The line from which a POSIX shell gets exactly these words, the first as a program's name.
// Throws `invalid` for no program, a NUL character, or more than 64 KiB.
std::string remote_command_line(const std::vector<std::string>& words);

}  // namespace provost
