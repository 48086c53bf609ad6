// The durable state of Runs, by tenant and run_id.
#pragma once

#include <optional>
#include <string>

#include "contract/task.h"
#include "store/lease.h"

namespace provost {

class RunCheckpoints {
 public:
  RunCheckpoints(Database& database, const Lease& lease) : database_(database), lease_(lease) {}

  // False, with nothing written, if the run_id is taken.
  bool create(Transaction& transaction, const RunCheckpoint& run);
  // Throws `conflict` unless the stored Run is running, under this daemon.
  void update(Transaction& transaction, const RunCheckpoint& run);

  // Makes a stopped or interrupted Run this daemon's running one, and returns it as it was. Nothing
  // if it is in another state.
  std::optional<RunCheckpoint> reopen(Transaction& transaction, const std::string& tenant,
                                      const std::string& run_id);

  // Marks the Runs that earlier daemons left running as interrupted, and returns how many.
  std::size_t interrupt_abandoned(Transaction& transaction);
  // The same for those of a replica that is away.
  std::size_t interrupt(Transaction& transaction, const std::string& replica_id);

  std::optional<RunCheckpoint> find(const std::string& tenant, const std::string& run_id) const;

 private:
  Database& database_;
  const Lease& lease_;
};

}  // namespace provost
