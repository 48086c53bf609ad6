// Who a sandbox's user is on the host: never root.
//
// Under an ordinary user it is that user, the only id that the kernel lets the daemon map. Under
// root it is an id from a subordinate range that nothing else uses, and the workspace is mounted
// with its owner's files appearing as that user's.
#pragma once

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "base/descriptor.h"
#include "execution/providers/local/launcher.h"

namespace provost {

class IdMapping {
 public:
  explicit IdMapping(Launcher& launcher);

  // Whether the daemon is the host's root.
  bool has_range() const { return has_range_; }
  uid_t host_uid() const;
  gid_t host_gid() const;

  // Writes the id maps of a new sandbox.
  void apply_to(pid_t pid) const;

  // With a range: a user namespace that maps this file's owner and group to the sandbox's user.
  int namespace_for_owner_of(const struct stat& file);

 private:
  Launcher& launcher_;
  bool has_range_;
  std::mutex mutex_;
  std::map<std::pair<uid_t, gid_t>, Descriptor> namespaces_;
};

// An id map onto the range in which `owner` trades places with the sandbox's user.
std::string id_map_with_owner(unsigned owner);

}  // namespace provost
