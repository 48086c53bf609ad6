// Confines the process that runs an SQLite statement to one database.
//
// SQLite makes and removes its journals beside the database, and neither a mount nor Landlock can
// allow that without the rest of the folder. So the process has no system call that takes a path.
// Its parent, the keeper, opens the database and its three companion files for it, and never reads
// them or the statement.
#pragma once

#include <functional>
#include <string>

namespace provost {

// Runs `work` in a confined child, in which SQLite's files come from this process, and returns when
// that has ended. `work` gets the real path of `file`, and must not throw. The child dies with this
// process, which must have one thread.
//
// Throws if the file is no regular one. If the child cannot be confined, it runs `refuse` with the
// reason instead.
void run_confined_to_database(const std::string& file, bool is_read_only,
                              const std::function<void(const std::string&)>& work,
                              const std::function<void(const std::string&)>& refuse);

}  // namespace provost
