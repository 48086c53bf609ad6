// The `host` template: this machine's programs, read-only, with an /etc of Provost's own making.
// The host's /etc holds accounts, keys and registry credentials, so only the public files that
// programs need are copied from it.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "execution/providers/local/containment/plan.h"

namespace provost {

inline constexpr std::string_view sandbox_user_name = "agent";
inline constexpr std::string_view sandbox_home = "/home/agent";

class HostTemplate {
 public:
  // `folder` holds the generated files. Call before any sandbox runs: stale ones are removed.
  explicit HostTemplate(std::string folder);

  // Changes when packages are installed or removed. It identifies a state of this machine; it is
  // no hash of every file.
  std::string digest() const;

  // The system folders, and /etc.
  std::vector<Placement> placements();

  // Whether the host's `real_path` appears inside under the same name.
  bool shows(std::string_view real_path) const;

 private:
  std::string etc_folder() const;

  std::string folder_;
  std::vector<Placement> system_;
  std::mutex mutex_;
  std::string current_etc_;
};

}  // namespace provost
