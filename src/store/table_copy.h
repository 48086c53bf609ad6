#pragma once

#include <cstdint>

#include "store/database.h"

namespace provost {

// Makes each table of `target` hold what that of `source` does, and returns how many rows that is.
// The source is in SQLite, and both have had the same migrations. Memory use does not depend on the
// size of a table.
std::uint64_t copy_tables(Reader& source, Transaction& target);

}  // namespace provost
