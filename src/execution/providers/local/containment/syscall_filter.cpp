#include "execution/providers/local/containment/syscall_filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

#include "base/error.h"
#include "compiled_filters.h"

namespace provost {
namespace {

int install(std::span<const sock_filter> filter, unsigned long flags) {
  sock_fprog program{static_cast<unsigned short>(filter.size()),
                     const_cast<sock_filter*>(filter.data())};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

}  // namespace

void install_allowlist() {
  check_call(install(allowlist_filter, 0), "install the seccomp allowlist");
}

Descriptor forbid_set_up_calls(bool report_renames, bool has_image) {
  using Filter = std::span<const sock_filter>;
  if (report_renames) {
    // Where the kernel can (5.19), a signal does not interrupt a rename that the guest is handling.
    for (const unsigned long wait : {SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0UL}) {
      const int listener =
          install(has_image ? Filter(reporting_image_seal_filter) : reporting_seal_filter,
                  SECCOMP_FILTER_FLAG_NEW_LISTENER | wait);
      if (listener >= 0) {
        return Descriptor(listener);
      }
    }
    // A process can have one listener, and some container managers take it. As much is refused
    // without; renaming a folder of the base then fails with EXDEV.
  }
  check_call(install(has_image ? Filter(image_seal_filter) : seal_filter, 0),
             "install the seccomp filter");
  return {};
}

void forbid_leaving_image() {
  check_call(install(seal_filter, 0), "install the seccomp filter");
}

void fake_ownership_calls() {
  check_call(install(faked_ownership_filter, 0), "fake changes of owner");
}

void forbid_set_id_modes() {
  check_call(install(set_id_filter, 0), "forbid set-id modes");
}

void confine_to_descriptors() {
  check_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  check_call(install(descriptors_only_filter, 0), "install a seccomp filter");
}

}  // namespace provost
