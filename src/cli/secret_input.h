// A secret's value comes from standard input, so that no command line or history ever has it.
#pragma once

#include <string>

namespace provost::cli {

// Without a byte order mark and one final newline. A terminal is asked for one line, unechoed.
std::string read_secret_value(const std::string& name);

// The same for the passphrase of a profile's file.
std::string read_passphrase();

}  // namespace provost::cli
