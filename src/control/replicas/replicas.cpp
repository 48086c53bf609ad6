#include "control/replicas/replicas.h"

#include <fmt/format.h>

#include "base/elsewhere.h"

namespace provost {
namespace {

constexpr const char* replica_query =
    "SELECT replica_id, address, is_present, epoch, beats, lease_ms, certificate FROM replicas ";

Replica read_replica(const Row& row) {
  return {.replica_id = std::string(row.text(0)),
          .address = std::string(row.text(1)),
          .state = row.integer(2) == 1 ? ReplicaState::present : ReplicaState::away,
          .epoch = row.integer(3),
          .beats = row.integer(4),
          .lease = Duration(row.integer(5)),
          .certificate = std::string(row.text(6))};
}

}  // namespace

std::vector<Replica> Replicas::all() const {
  std::vector<Replica> found;
  if (is_shared()) {
    database_.read().for_each(std::string(replica_query) + "ORDER BY replica_id", Parameters(),
                              [&](const Row& row) { found.push_back(read_replica(row)); });
  }
  return found;
}

Replica Replicas::find(const std::string& replica_id) const {
  Replica found{.replica_id = replica_id, .state = ReplicaState::away};
  database_.read().for_each(std::string(replica_query) + "WHERE replica_id = $1", {replica_id},
                            [&](const Row& row) { found = read_replica(row); });
  return found;
}

// In one query, so that no take-over comes between the holder and its state.
std::optional<Replica> Replicas::holder_of(std::string_view table, std::string_view id_column,
                                           const std::string& tenant, const std::string& id) const {
  std::optional<Replica> holder;
  if (!is_shared()) {
    return holder;
  }
  database_.read().for_each(
      fmt::format("SELECT held.id, address, is_present, epoch, beats, lease_ms, certificate FROM "
                  "(SELECT {} AS id FROM {} WHERE tenant = $1 AND {} = $2) AS held "
                  "LEFT JOIN replicas ON replica_id = held.id WHERE held.id <> $3",
                  holder_in(table), table, id_column),
      {tenant, id, own_id()}, [&](const Row& row) { holder = read_replica(row); });
  return holder;
}

std::optional<Replica> Replicas::holder_of_operation(const std::string& tenant,
                                                     const std::string& operation_id) const {
  return holder_of("operations", "operation_id", tenant, operation_id);
}

std::optional<Replica> Replicas::holder_of_environment(const std::string& tenant,
                                                       const std::string& environment_id) const {
  return holder_of("environments", "environment_id", tenant, environment_id);
}

bool Replicas::mark_away(Transaction& transaction, const Replica& seen) const {
  lease_.check(transaction);
  return transaction.execute(
             "UPDATE replicas SET is_present = 0 WHERE replica_id = $1 AND epoch = $2 AND beats = "
             "$3",
             {seen.replica_id, seen.epoch, seen.beats}) > 0;
}

void Replicas::forget(Transaction& transaction, const std::string& replica_id) {
  for (const char* table : {"replicas", "assignments", "placements"}) {
    transaction.execute(fmt::format("DELETE FROM {} WHERE replica_id = $1", table), {replica_id});
  }
}

void require_here(const std::optional<Replica>& holder, const std::string& what) {
  if (!holder) {
    return;
  }
  const std::string place = what + " is with the replica " + holder->replica_id;
  if (holder->is_present()) {
    throw Elsewhere(holder->replica_id, place + ", which does not answer; try again");
  }
  throw Error(ErrorKind::unavailable,
              place +
                  ", which is away; start that one again, or if its disk is lost, the owner can "
                  "run `provost daemon forget " +
                  holder->replica_id + "`");
}

}  // namespace provost
