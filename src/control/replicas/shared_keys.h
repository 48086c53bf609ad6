// All replicas sign and seal with the keys of one home. The database has them, sealed with the key
// that the operator gives to each replica, so a new one needs no more than that.
#pragma once

#include <functional>
#include <string>

#include "base/home.h"
#include "control/secrets/sealing_key.h"
#include "store/settings.h"

namespace provost {

// Throws `invalid` if the file's text is too short to be a key.
SealingKey read_replica_key(const std::string& file);

// The id of this home among the replicas. It is made at the first call.
std::string replica_id_of(const Home& home);

// Gives the home the keys that it lacks. The first replica stores its own; `complete` adds to a
// home those that are otherwise made only when they are first needed. Throws `conflict` if the home
// has other keys, or the replicas another `key`.
// Returns the id of the home whose lone daemon came before the replicas.
std::string join_keys(const Home& home, const PostgresqlSettings& database, const SealingKey& key,
                      const std::function<void(const Home&)>& complete);

}  // namespace provost
