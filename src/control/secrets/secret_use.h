// Who may use a secret, and for what.
#pragma once

#include <optional>
#include <string>

#include "contract/identity.h"
#include "contract/secret.h"

namespace provost {

// Why the secret's binding forbids this use. It binds the owner and admins too.
std::optional<std::string> object_to_use(const SecretRecord& secret, const SecretUse& use);

}  // namespace provost
