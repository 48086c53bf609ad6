#include "control/replicas/going_alone.h"

#include "base/error.h"
#include "control/replicas/shared_keys.h"
#include "store/lease.h"

namespace provost {

void prepare_going_alone(Database& database, const Home& home) {
  if (!database.read().find_integer("SELECT 1 WHERE to_regclass('store_keys') IS NOT NULL")) {
    return;
  }
  const std::string own_id = replica_id_of(home);
  Transaction transaction = database.begin();
  const std::optional<std::string> other = transaction.find_text(
      "SELECT replica_id FROM replicas WHERE replica_id <> $1 AND replica_id IN (SELECT replica_id "
      "FROM placements WHERE kind = 'volumes' UNION SELECT " +
          holder_in("environments") +
          " FROM environments WHERE state NOT IN ('destroyed', 'failed')) LIMIT 1",
      {own_id});
  if (other) {
    throw Error(ErrorKind::conflict,
                "the replica " + *other +
                    " still has environments or volumes; start this daemon with `replica`, so that "
                    "it takes over what can move, and remove the rest, or give it up with `provost "
                    "daemon forget " +
                    *other + "`");
  }
  transaction.execute("UPDATE store_keys SET founder_id = $1", {own_id});
  transaction.commit();
}

}  // namespace provost
