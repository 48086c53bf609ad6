#pragma once

#include <string>

#include "store/connection.h"

namespace provost {

// Opens the file in WAL mode, and creates it for its owner alone if it is missing. A connection
// never checkpoints by itself.
Engine sqlite_engine(const std::string& path);

}  // namespace provost
