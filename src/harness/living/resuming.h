// A restore brings files back. Whether work may go on with them is decided here.
#pragma once

#include "harness/living/chain_access.h"
#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

class BlockedRestore : public Error {
 public:
  explicit BlockedRestore(const std::string& message) : Error(ErrorKind::conflict, message) {}
};

// What the caller of this allowed action would find now, its targets included.
Circumstances circumstances_under(LivingParts& parts, const Authority& authority);

// Stores the findings, and throws BlockedRestore naming each.
[[noreturn]] void block_restore(const Turn& turn, const std::vector<RestoreFinding>& findings,
                                const std::string& denial = {});

// A paused environment is `ready` afterwards, and a stopped one `started`. Accepted changes cost it
// the secrets that are gone.
void resume_environment(LivingParts& parts, const Turn& turn, const Identity& caller,
                        bool accept_changes);

}  // namespace provost
