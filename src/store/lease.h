// A daemon's claim on the database. Each start takes a higher epoch, which shuts out any earlier
// daemon of its home that still runs, and tells that one's unfinished work from its own.
//
// A row with an epoch is the work of the replica that had that epoch. A lone daemon shuts out all
// others, and all work is its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/database.h"
#include "store/settings.h"

namespace provost {

class Lease {
 public:
  explicit Lease(Database& database, const std::optional<Membership>& membership = {},
                 LossHandler on_loss = {});

  std::int64_t epoch() const { return epoch_; }
  // Empty for a lone daemon.
  const std::string& replica_id() const { return replica_id_; }
  bool is_shared() const { return !replica_id_.empty(); }

  // Throws if another daemon has taken over. A replica calls `on_loss` first.
  void check(Reader& reader) const;

 private:
  std::int64_t epoch_ = 0;
  std::string replica_id_;
  LossHandler on_loss_;
};

// SQL for the id of the replica whose work a row of this table is.
std::string holder_in(std::string_view table);

}  // namespace provost
