// Runs one of provostd's own programs on files that cannot be trusted, in a sandbox that holds no
// key and has no network. It sees the `host` template and the folders that it is given.
//
// The program is the sandbox's user, with the capabilities to read, write and hand over the files
// of every id that an environment can have. Where there is only one id, chown to another fails
// with EINVAL.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "execution/providers/local/layout.h"
#include "execution/providers/local/local_host.h"

namespace provost {

struct HelperFolder {
  std::string source;  // a real path on the host
  std::string target;  // inside, as in "/source"
  bool writable = false;
  Owner owner = Owner::unchanged;  // `sandbox_user` for a folder of the user's
};

struct HelperJob {
  std::vector<std::string> arguments;  // of provostd
  // Each is a mount, so hard links and renames work only within one.
  std::vector<HelperFolder> folders;
  std::string input;    // its standard input,
  int input_file = -1;  // or else this
  // Places more than folders. Paths in the private folder can be reached too.
  std::function<void(Layout&)> lay_out;
  const Wakeup* stop = nullptr;  // once it is woken, the helper is killed and has failed
};

// Returns its standard output, of at most 64 MiB. If it fails, throws what it wrote to standard
// error: as `invalid` if it exited with `helper_refusal` (containment/plan.h). It ends with the
// daemon. Safe to call from many threads.
std::string run_helper(LocalHost& host, const HelperJob& job);

// Makes a folder that a helper can write to.
void make_helper_folder(const LocalHost& host, const std::string& path);

// remove_tree() for what a sandbox wrote. It starts a helper only for files of ids that the daemon
// cannot act as, which an ordinary user's subordinate range allows.
void remove_sandbox_files(LocalHost& host, const std::string& path);

}  // namespace provost
