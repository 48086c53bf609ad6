// What a caller may do with a registry, by the operator's settings and the tenant's secrets.
#pragma once

#include <optional>

#include "execution/images/registry_source.h"
#include "harness/services.h"

namespace provost {

// Nothing if the caller may not make the daemon ask it. The leash must outlive the result.
std::optional<RegistryAccess> registry_access(Services& services, const Identity& caller,
                                              const std::string& registry, Leash& leash);

}  // namespace provost
