// The `provost` program: finds the subcommand, runs it, and reports what it throws.
#pragma once

#include <string>
#include <vector>

namespace provost::cli {

// `words` come after the program's own name. Returns the exit code.
int run_program(std::vector<std::string> words) noexcept;

}  // namespace provost::cli
