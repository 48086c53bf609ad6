// The `host` template: this machine's programs, read-only, with an /etc of Provost's own making.
// The host's /etc holds accounts, keys and registry credentials, so only the public files that
// programs need are copied from it.
#pragma once

#include <array>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "contract/environment_spec.h"
#include "contract/host_user.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {

inline constexpr std::string_view sandbox_home = "/home/agent";

// Files of /etc that every template gets. The guest answers in place of any outside name server,
// and that address is nobody's (RFC 5737).
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 3> network_files{
    {{"hostname", "sandbox\n"},
     {"hosts", "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 sandbox\n"},
     {"resolv.conf", "nameserver 198.51.100.53\n"}}};
inline constexpr std::string_view git_settings =
    "[user]\n\tname = Provost agent\n\temail = agent@sandbox.invalid\n"
    "[safe]\n\tdirectory = *\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
std::string ssh_settings();

// Where the home appears that Provost provides.
std::string home_folder_of(const EnvironmentSpec& spec);
// `passwd` and `group`, for this name of the template's user.
std::array<std::pair<std::string, std::string>, 2> account_files(const std::string& user);

class HostTemplate {
 public:
  // `folder` holds the generated files. Those that no sandbox can be using are removed.
  explicit HostTemplate(std::string folder);

  // Changes when packages are installed or removed. It identifies a state of this machine; it is
  // no hash of every file.
  std::string digest() const;

  // The system folders, and /etc.
  std::vector<Placement> placements();

  // Whether the host's `real_path` appears inside under the same name.
  bool shows(std::string_view real_path) const;

  // A host file with this public content, so that sandboxes need not each hold a copy in memory.
  std::string shared_file(const std::string& content);

 private:
  std::string etc_folder() const;

  std::string folder_;
  std::vector<Placement> system_;
  std::mutex mutex_;
  std::string current_etc_;
  std::vector<std::pair<std::string, std::string>> shared_files_;  // content and path, newest first
};

}  // namespace provost
