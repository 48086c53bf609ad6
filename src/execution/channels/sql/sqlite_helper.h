// `provostd sqlite SECONDS read|write FILE`: runs an SQLite statement, since the daemon runs no
// user code. Only a child that is confined to that file reads it: see sqlite_confinement.h.
//
// Standard input is the SqlCall as JSON. Standard output is a socket, on which it sends frames.
// After `rows` it ends a read. A write it commits once it gets a byte on that socket. At the end of
// the socket's input it stops whatever it does, and rolls back.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/units.h"

namespace provost {

inline constexpr std::uint64_t sqlite_memory_limit = 512 * mebibyte;

enum class SqliteReport : std::uint8_t {
  rows,       // the output; the frame's channel is 1 if it is cut
  committed,  // the others carry the reason
  not_opened,
  refused,
  uncertain,  // COMMIT failed in a way that may have left it done
};

// Takes the three words after "sqlite".
int sqlite_main(std::span<const std::string> words);

}  // namespace provost
