// Reads a value from a key-value engine of Vault, version 1 or 2.
#pragma once

#include <string>

#include "control/policy/network_settings.h"
#include "control/secrets/secret.h"
#include "execution/gateway/broker/fetch.h"

namespace provost {

// `place` is PATH#FIELD, with the path as Vault's API has it below /v1/. Throws `unavailable` if
// trying again may help, and quotes nothing of the reply.
Secret read_from_vault(const VaultSettings& vault, const std::string& place, const Fetch& fetch);

}  // namespace provost
