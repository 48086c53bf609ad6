#pragma once

#include "base/descriptor.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {

// Installs the allowlist of filter_compiler/ for this process and all that it starts. For
// FilterKind::overlay the result reports each rename; otherwise it is empty.
Descriptor install_syscall_filter(FilterKind kind);

}  // namespace provost
