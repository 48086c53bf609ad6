// The user and the capabilities of processes in a sandbox. A capability reaches only what belongs
// to the sandbox's own ids.
#pragma once

#include <cstdint>

namespace provost {

enum class GuestRole : std::uint8_t {
  one_user,    // its commands have its own id
  many_users,  // its commands are any user of an image
  helper,
};

void become_sandbox_user(bool drop_groups);

// No program that starts from here on can gain more than root in an image has, unless it is
// passed to it.
void narrow_bounding_set();

// Leaves the guest CAP_DAC_OVERRIDE, to measure and collect what a command made unreadable, and
// CAP_KILL. With many users it keeps what it needs to become each of them, and no command gets all
// of that. No program can gain privileges, and none can trace the guest or read its descriptors.
void keep_only_guest_privileges(GuestRole role);

// With a shield, a process and the programs that it starts keep one capability that allows nothing
// in a sandbox. Linux then lets no command, which lacks it, trace them or read their memory.
enum class Shield : std::uint8_t { none, against_commands };
void drop_shield();

// In a child of the guest.
void drop_all_privileges(Shield shield = Shield::none);
// The rights over the image's files, users and processes, and none over the sandbox itself.
void keep_only_root_privileges(Shield shield = Shield::none);
// For Provost's own programs. Root in an image lacks one of these, and so cannot trace them.
void pass_guest_privileges_to_program();

}  // namespace provost
