// Who a sandbox's users are on the host: never root.
//
// Under root they are a range that nothing else uses, and the workspace is mounted with its owner's
// files appearing as the sandbox user's. Under an ordinary user, the sandbox's user is that user.
// The other users of an image are then from the user's subordinate range, if there is one.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/descriptor.h"
#include "execution/providers/local/containment/plan.h"
#include "execution/providers/local/launcher.h"

namespace provost {

// Which ids a sandbox needs. Mapping a subordinate range takes two more programs, so only the
// sandboxes that need it get it. Under root every sandbox has the whole range.
enum class IdScope : std::uint8_t { one_user, all_users };

class IdMapping {
 public:
  explicit IdMapping(Launcher& launcher);

  // Whether the daemon is the host's root.
  bool has_range() const { return has_range_; }
  uid_t host_uid() const;
  gid_t host_gid() const;

  // Whether a sandbox can have more than one id. The first call tries the subordinate range.
  bool has_many_ids();
  // Differs whenever the same files would have other owners inside.
  std::string label();
  // The owner of a file that a sandbox wrote, as seen inside one with all users.
  Ids inside_ids_of(const struct stat& file);

  IdScope scope_for(const EnvironmentSpec& spec);
  // Writes the id maps of a new sandbox.
  void apply_to(pid_t pid, IdScope scope = IdScope::one_user);

  // With a range: a user namespace that maps this file's owner and group to `user`. With
  // `only_owner`, it leaves the host's other users out.
  int namespace_for_owner_of(const struct stat& file, Ids user, bool only_owner);

 private:
  const std::optional<Ids>& subordinate_start();

  Launcher& launcher_;
  bool has_range_;
  std::once_flag subordinate_tried_;
  std::optional<Ids> subordinate_start_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Descriptor> namespaces_;  // by their maps
};

// An id map onto the range in which `owner` trades places with `user`.
std::string id_map_with_owner(unsigned owner, unsigned user = sandbox_uid);

// The first id of a range with enough ids that /etc/subuid or /etc/subgid gives to the user.
std::optional<unsigned> find_subordinate_range(std::string_view file, const std::string& name,
                                               unsigned uid);

}  // namespace provost
