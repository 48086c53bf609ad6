// The part of the code interpreter that runs inside a sandbox.
#pragma once

#include <map>
#include <string>

namespace provost::e2b {

// The text of each file in inside/, by its name. The build defines it.
std::map<std::string, std::string> interpreter_programs();

}  // namespace provost::e2b
