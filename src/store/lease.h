// A daemon's claim on the database. Each start takes a higher epoch, which shuts out any earlier
// daemon that still runs and tells its unfinished work from this one's.
#pragma once

#include <cstdint>

#include "store/database.h"

namespace provost {

class Lease {
 public:
  explicit Lease(Database& database);

  std::int64_t epoch() const { return epoch_; }

  // Throws if a later daemon has taken over.
  void check(Transaction& transaction) const;

 private:
  std::int64_t epoch_ = 0;
};

}  // namespace provost
