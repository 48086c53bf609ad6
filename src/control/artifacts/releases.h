// Which withheld artifacts may be read after all. Sealed bytes stay sealed on disk.
#pragma once

#include <string>

#include "contract/artifact.h"
#include "contract/identity.h"
#include "store/database.h"

namespace provost {

bool is_withheld(Database& database, const Identity& reader, const Artifact& artifact);

// False if it had been released before.
bool record_release(Transaction& transaction, const std::string& tenant, const Artifact& artifact);

// One sentence: which artifact, why, and how to release it.
std::string why_withheld(const Artifact& artifact);

}  // namespace provost
