// Runs a trusted program of this machine to its end, and takes what it printed.
#pragma once

#include <string>
#include <vector>

namespace provost {

struct ProgramOutput {
  bool succeeded = false;
  std::string text;  // standard output and standard error together, up to 1 MiB
};

// Looks on PATH for a program that is named without a slash. Throws if it cannot be started.
ProgramOutput output_of(std::vector<std::string> command);

// The list that execve takes. It points into `texts`.
std::vector<char*> as_pointers(std::vector<std::string>& texts);

}  // namespace provost
