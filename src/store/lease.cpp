#include "store/lease.h"

#include <utility>

#include "base/error.h"

namespace provost {
namespace {

void enrol_replica(Transaction& transaction, const Membership& member, std::int64_t epoch) {
  const char* const add_holder = "INSERT INTO lease_holders (epoch, replica_id) VALUES ($1, $2)";
  if (!transaction.find_integer("SELECT 1 FROM lease_holders LIMIT 1")) {
    // What lone daemons have left waits for their home, whichever starts first.
    const std::string& founder = member.founder_id.empty() ? member.replica_id : member.founder_id;
    transaction.execute(add_holder, {std::int64_t{0}, founder});
    transaction.execute(
        "INSERT INTO replicas (replica_id, epoch, beats, is_present, lease_ms, address, "
        "certificate) VALUES ($1, 0, 0, 0, $2, '', '')",
        {founder, member.lease.count()});
  }
  transaction.execute(add_holder, {epoch, member.replica_id});
  transaction.execute(
      "INSERT INTO replicas (replica_id, epoch, beats, is_present, lease_ms, address, certificate) "
      "VALUES ($1, $2, 0, 1, $3, $4, $5) ON CONFLICT (replica_id) "
      "DO UPDATE SET epoch = $2, is_present = 1, lease_ms = $3, address = $4, certificate = $5",
      {member.replica_id, epoch, member.lease.count(), member.address, member.certificate});
}

void dismiss_replicas(Transaction& transaction) {
  for (const char* table :
       {"replicas", "lease_holders", "assignments", "placements", "shared_notes"}) {
    transaction.execute(std::string("DELETE FROM ") + table);
  }
}

}  // namespace

Lease::Lease(Database& database, const std::optional<Membership>& membership, LossHandler on_loss)
    : replica_id_(membership ? membership->replica_id : ""), on_loss_(std::move(on_loss)) {
  // Nothing under this epoch can reach the disk before the epoch itself does.
  Transaction transaction = database.begin(Durability::deferred);
  epoch_ = transaction.find_integer("SELECT epoch FROM lease").value_or(0) + 1;
  transaction.execute("UPDATE lease SET epoch = $1", {epoch_});
  if (membership) {
    enrol_replica(transaction, *membership, epoch_);
  } else if (transaction.find_integer("SELECT 1 FROM lease_holders LIMIT 1")) {
    dismiss_replicas(transaction);
  }
  transaction.commit();
}

void Lease::check(Reader& reader) const {
  const std::optional<std::int64_t> present =
      is_shared() ? reader.find_integer(
                        "SELECT epoch FROM replicas WHERE replica_id = $1 AND is_present = 1",
                        {replica_id_})
                  : reader.find_integer("SELECT epoch FROM lease");
  if (present == epoch_) {
    return;
  }
  if (is_shared() && on_loss_) {
    on_loss_("another daemon has taken over the work of the replica " + replica_id_);
  }
  throw Error("cannot write to the database: another daemon has taken it over; stop this one");
}

std::string holder_in(std::string_view table) {
  return "COALESCE((SELECT replica_id FROM lease_holders WHERE lease_holders.epoch <= " +
         std::string(table) + ".epoch ORDER BY lease_holders.epoch DESC LIMIT 1), '')";
}

}  // namespace provost
