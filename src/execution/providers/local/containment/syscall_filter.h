// The seccomp filters of filter_compiler/. Each holds for this process and all that it starts, on
// top of those before it.
#pragma once

#include "base/descriptor.h"

namespace provost {

// The large one, which takes time to install. It still lets the sandbox be set up.
void install_allowlist();

// Refuses the calls that only setting up needed. With `report_renames`, the result is told of each
// rename; otherwise it is empty. With `has_image`, the calls by which a command enters the image
// are left for forbid_leaving_image().
Descriptor forbid_set_up_calls(bool report_renames, bool has_image);
void forbid_leaving_image();

// For root in a sandbox with one id: changes of user and of a file's owner succeed, and do nothing.
void fake_ownership_calls();

// For commands whose files land on the host.
void forbid_set_id_modes();

// For a process outside any sandbox. It can then compute and use the descriptors that it has or is
// sent, and nothing else. The C library's fstat() takes a path, so only SYS_fstat works.
void confine_to_descriptors();

}  // namespace provost
