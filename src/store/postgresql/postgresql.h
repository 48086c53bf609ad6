// The daemon's database in a schema of PostgreSQL. Every commit is on the server's disk when it
// returns, a deferred one too.
//
// A connection outlasts a restart of the server. It opens a new session, sees by the mark of the
// last commit whether its own has arrived, and runs an unfinished transaction again. That is safe
// since nobody else has written; if somebody has, or commits are missing, it writes no more.
//
// Replicas write in turns. There another may have written meanwhile, so a transaction is run again
// only if each of its statements gives what it gave before.
#pragma once

#include <string>

#include "base/time.h"
#include "store/connection.h"
#include "store/postgresql/claim.h"
#include "store/settings.h"

namespace provost {

inline constexpr Duration usual_store_patience = std::chrono::seconds(30);

// `home` is the identity of the daemon's home. A statement throws once the server has been away for
// as long as `patience`. If that is the writer's, or the writer cannot get back to where it was,
// `on_loss` is called first.
Engine postgresql_engine(const PostgresqlSettings& settings, const std::string& home,
                         const LossHandler& on_loss = {}, Duration patience = usual_store_patience,
                         const std::string& replica_id = "");

// See share_keys() in claim.h. `replica_id` is a plain name here and above.
SharedKeys share_keys(const PostgresqlSettings& settings, const std::string& replica_id,
                      const std::function<SealedKeys()>& make);

}  // namespace provost
