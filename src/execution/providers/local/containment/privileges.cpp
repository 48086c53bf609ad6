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

template <class... Numbers>
constexpr unsigned set_of(Numbers... capabilities) {
  return ((1U << capabilities) | ...);
}

constexpr unsigned root_set =
    set_of(CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID);
constexpr unsigned collector_set = set_of(CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH);
constexpr unsigned helper_set = collector_set | set_of(CAP_CHOWN, CAP_FOWNER, CAP_FSETID);
constexpr unsigned shield_set = set_of(CAP_LEASE);

using Capabilities = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

Capabilities get_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  Capabilities held{};
  check_call(syscall(SYS_capget, &header, held.data()), "read capabilities");
  return held;
}

void set_capabilities(Capabilities capabilities) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  check_call(syscall(SYS_capset, &header, capabilities.data()), "set capabilities");
}

void keep_capabilities(unsigned set, unsigned to_pass_on = 0) {
  set_capabilities({{{.effective = set, .permitted = set, .inheritable = to_pass_on}}});
}

void for_each_in(unsigned set, const auto& act) {
  for (int capability = 0; set >> capability != 0; ++capability) {
    if ((set & set_of(capability)) != 0) {
      act(capability);
    }
  }
}

void raise_inheritable() {
  for_each_in(get_capabilities()[0].inheritable, [](int capability) {
    check_call(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0),
               "pass on a capability");
  });
}

void keep_with(Shield shield, unsigned set) {
  if (shield == Shield::none) {
    keep_capabilities(set);
    return;
  }
  keep_capabilities(set | shield_set, shield_set);
  raise_inheritable();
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

void narrow_bounding_set() {
  // A capability can become inheritable only while it is in the bounding set.
  Capabilities held = get_capabilities();
  held[0].inheritable = helper_set | shield_set;
  set_capabilities(held);
  const auto stays = [](int capability) {
    return capability < 32 && (root_set & set_of(capability)) != 0;
  };
  for (int capability = 0; stays(capability) || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) {
    ++capability;
  }
  if (errno != EINVAL) {
    throw SystemError(errno, "narrow the capability bounding set");
  }
}

void keep_only_guest_privileges(GuestRole role) {
  if (role == GuestRole::many_users) {
    keep_capabilities(
        root_set | collector_set | shield_set | set_of(CAP_SYS_CHROOT, CAP_SYS_PTRACE),
        collector_set | shield_set);
  } else {
    for_each_in(root_set, [](int capability) {
      check_call(prctl(PR_CAPBSET_DROP, capability, 0, 0, 0), "empty the capability bounding set");
    });
    const unsigned passed =
        role == GuestRole::helper ? helper_set : set_of(CAP_DAC_OVERRIDE) | shield_set;
    keep_capabilities(passed | set_of(CAP_KILL), passed);
  }
  check_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  check_call(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing the guest");
}

void drop_shield() {
  keep_capabilities(get_capabilities()[0].permitted & ~shield_set);
}

void drop_all_privileges(Shield shield) {
  keep_with(shield, 0);
}

void keep_only_root_privileges(Shield shield) {
  keep_with(shield, root_set & get_capabilities()[0].permitted);
}

void pass_guest_privileges_to_program() {
  raise_inheritable();
}

}  // namespace provost
