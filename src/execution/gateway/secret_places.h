// Where a secret may go under certain grants.
#pragma once

#include <vector>

#include "contract/grants.h"
#include "contract/secret.h"

namespace provost {

// Its own binding, or one for each of its routes if it has its hosts by policy. Never empty.
std::vector<SecretBinding> bindings_of(const SecretRecord& secret, const Grants& grants);

}  // namespace provost
