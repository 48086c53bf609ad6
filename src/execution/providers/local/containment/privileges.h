// The user and the capabilities of processes in a sandbox.
#pragma once

namespace provost {

void become_sandbox_user(bool drop_groups);

// No program that starts from here on can gain a capability that is not passed to it.
void empty_bounding_set();

// Leaves the guest one capability, which only reaches the sandbox user's own files:
// CAP_DAC_OVERRIDE, to measure and collect what a command made unreadable. No program can gain
// any, and no command can trace the guest or read its descriptors.
void keep_only_guest_privileges();

// In a child of the guest.
void drop_all_privileges();
void pass_guest_privileges_to_program();

}  // namespace provost
