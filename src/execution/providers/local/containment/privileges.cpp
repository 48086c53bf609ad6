#include "execution/providers/local/containment/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {
namespace {

constexpr unsigned guest_capabilities = 1U << CAP_DAC_OVERRIDE;

using Capabilities = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

void set_capabilities(Capabilities capabilities) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  check_call(syscall(SYS_capset, &header, capabilities.data()), "set capabilities");
}

void keep_capabilities(unsigned set) {
  set_capabilities({{{.effective = set, .permitted = set, .inheritable = set}}});
}

}  // namespace

void become_sandbox_user(bool drop_groups) {
  if (drop_groups) {
    check_call(setgroups(0, nullptr), "drop the daemon's groups");
  }
  // The process was never this namespace's root, so it keeps its capabilities here.
  check_call(setresgid(sandbox_uid, sandbox_uid, sandbox_uid), "become the sandbox's group");
  check_call(setresuid(sandbox_uid, sandbox_uid, sandbox_uid), "become the sandbox's user");
}

void empty_bounding_set() {
  // A capability can become inheritable only while it is in the bounding set.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  Capabilities held{};
  check_call(syscall(SYS_capget, &header, held.data()), "read capabilities");
  held[0].inheritable = guest_capabilities;
  set_capabilities(held);
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) {
    ++capability;
  }
  if (errno != EINVAL) {
    throw SystemError(errno, "empty the capability bounding set");
  }
}

void keep_only_guest_privileges() {
  keep_capabilities(guest_capabilities);
  check_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  check_call(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing the guest");
}

void drop_all_privileges() {
  keep_capabilities(0);
}

void pass_guest_privileges_to_program() {
  check_call(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0),
             "pass on a capability");
}

}  // namespace provost
