// What a spec needs of a provider.
#pragma once

#include <string>
#include <vector>

#include "contract/provider_descriptor.h"

namespace provost {

// Each as in "`volumes`". Empty if it fits. `has_own_system` is for a spec that names none.
std::vector<std::string> unmet_needs(const EnvironmentSpec& spec, Isolation least,
                                     const ProviderDescriptor& provider, bool has_own_system);

ProviderDescriptor local_descriptor();

}  // namespace provost
