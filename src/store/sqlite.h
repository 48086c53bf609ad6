#pragma once

#include <memory>
#include <string>

#include "store/connection.h"

namespace provost {

// Opens the file in WAL mode, and creates it for its owner alone if it is missing. The connection
// never checkpoints by itself.
std::unique_ptr<Connection> open_sqlite(const std::string& path);

}  // namespace provost
