// What a local sandbox's boundary claims.
#pragma once

#include <string>
#include <vector>

#include "execution/providers/local/id_mapping.h"

namespace provost {

// Each is a step of contain(), of the launch or of a command's start, and nothing runs if one
// fails. With an image, `no_capabilities` and `read_only_system` give way to `limited_root` and
// `private_system`, and to `id_range` or `single_id_with_faked_ownership`.
std::vector<std::string> hardening_of(const EnvironmentSpec& spec, IdMapping& ids);

}  // namespace provost
