#include "store/lease.h"

#include "base/error.h"

namespace provost {

Lease::Lease(Database& database) {
  // Nothing under this epoch can reach the disk before the epoch itself does.
  Transaction transaction = database.begin(Durability::deferred);
  epoch_ = transaction.find_integer("SELECT epoch FROM lease").value_or(0) + 1;
  transaction.execute("UPDATE lease SET epoch = $1", {epoch_});
  transaction.commit();
}

void Lease::check(Transaction& transaction) const {
  if (transaction.find_integer("SELECT epoch FROM lease") != epoch_) {
    throw Error("cannot write to the database: another daemon has taken it over; stop this one");
  }
}

}  // namespace provost
