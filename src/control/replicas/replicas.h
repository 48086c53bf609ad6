// The daemons that share a store, and whose each operation and environment is. For a lone daemon
// there are none, all is its own, and nothing here costs a query. Safe to use from many threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/replica.h"
#include "store/lease.h"

namespace provost {

class Replicas {
 public:
  Replicas(Database& database, const Lease& lease) : database_(database), lease_(lease) {}

  bool is_shared() const { return lease_.is_shared(); }
  const std::string& own_id() const { return lease_.replica_id(); }

  // By id, this one included.
  std::vector<Replica> all() const;
  // One that has been forgotten is away.
  Replica find(const std::string& replica_id) const;

  // Nothing if it is this daemon's, or has no record.
  std::optional<Replica> holder_of_operation(const std::string& tenant,
                                             const std::string& operation_id) const;
  std::optional<Replica> holder_of_environment(const std::string& tenant,
                                               const std::string& environment_id) const;

  // From then on it can write to the ledger only after a new start. False if it has been heard of
  // since it was `seen`.
  bool mark_away(Transaction& transaction, const Replica& seen) const;
  // For one that is away and holds nothing.
  static void forget(Transaction& transaction, const std::string& replica_id);

 private:
  std::optional<Replica> holder_of(std::string_view table, std::string_view id_column,
                                   const std::string& tenant, const std::string& id) const;

  Database& database_;
  const Lease& lease_;
};

// Does nothing without a holder. Throws Elsewhere, or `unavailable` if that one is away. `what` is
// as in "the environment web".
void require_here(const std::optional<Replica>& holder, const std::string& what);

}  // namespace provost
