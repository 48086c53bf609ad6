#include "control/replicas/placements.h"

#include <thread>

namespace provost {
namespace {

// A commit that began before a removal must still find the trace of it.
constexpr std::chrono::hours life_of_a_removal(24);
constexpr Duration pause_between_looks_at_removal(50);

}  // namespace

std::optional<Placements::Entry> Placements::entry_of(const Placed& thing) const {
  std::optional<Entry> entry;
  database_.read().for_each(
      "SELECT replica_id, ends_at FROM placements WHERE kind = $1 AND tenant = $2 AND name = $3",
      {name_of(thing.kind), thing.tenant, thing.name}, [&](const Row& row) {
        entry = {std::string(row.text(0)), parse_time(row.text(1)).value_or(Time::max())};
      });
  return entry;
}

std::optional<Replica> Placements::other_in(const std::optional<Entry>& entry,
                                            const Placed& thing) const {
  if (!entry || entry->replica_id == replicas_.own_id()) {
    return std::nullopt;
  }
  Replica holder = replicas_.find(entry->replica_id);
  return holder.is_present() || thing.kind == PlacedKind::volumes ? std::optional(std::move(holder))
                                                                  : std::nullopt;
}

std::optional<Replica> Placements::holder_of(const Placed& thing) const {
  return replicas_.is_shared() ? other_in(entry_of(thing), thing) : std::nullopt;
}

std::optional<Replica> Placements::claim(const Placed& thing) {
  if (!replicas_.is_shared()) {
    return std::nullopt;
  }
  const std::optional<Entry> seen = entry_of(thing);
  if (std::optional<Replica> other = other_in(seen, thing)) {
    return other;
  }
  if (seen && seen->replica_id == replicas_.own_id() &&
      seen->ends_at > now() + thing.life.value_or(Duration())) {
    return std::nullopt;
  }
  Transaction transaction = database_.begin();
  if (std::optional<Replica> other = other_in(entry_of(thing), thing)) {
    return other;
  }
  // For twice its life, so that few uses cost a write.
  transaction.execute(
      "INSERT INTO placements (kind, tenant, name, replica_id, ends_at) VALUES ($1, $2, $3, $4, "
      "$5) "
      "ON CONFLICT (kind, tenant, name) DO UPDATE SET replica_id = $4, ends_at = $5",
      {name_of(thing.kind), thing.tenant, thing.name, replicas_.own_id(),
       thing.life ? std::optional(format_time(now() + (2 * *thing.life))) : std::nullopt});
  transaction.commit();
  return std::nullopt;
}

// The row stays until its end, as nobody's.
void Placements::release(const Placed& thing) {
  if (!replicas_.is_shared()) {
    return;
  }
  Transaction transaction = database_.begin();
  transaction.execute(
      "UPDATE placements SET replica_id = '', ends_at = COALESCE(ends_at, $5) "
      "WHERE kind = $1 AND tenant = $2 AND name = $3 AND replica_id = $4",
      {name_of(thing.kind), thing.tenant, thing.name, replicas_.own_id(), format_time(now())});
  transaction.commit();
}

std::vector<std::string> Placements::tenants_with_volumes() const {
  std::vector<std::string> tenants;
  database_.read().for_each("SELECT tenant FROM placements WHERE kind = $1 AND replica_id = $2",
                            {name_of(PlacedKind::volumes), replicas_.own_id()},
                            [&](const Row& row) { tenants.emplace_back(row.text(0)); });
  return tenants;
}

void Placements::drop_volumes(const std::string& tenant) {
  Transaction transaction = database_.begin();
  transaction.execute("DELETE FROM placements WHERE kind = $1 AND tenant = $2 AND replica_id = $3",
                      {name_of(PlacedKind::volumes), tenant, replicas_.own_id()});
  transaction.commit();
}

bool Placements::has_volumes(Reader& reader, const std::string& replica_id) {
  return reader
      .find_integer("SELECT 1 FROM placements WHERE kind = $1 AND replica_id = $2 LIMIT 1",
                    {name_of(PlacedKind::volumes), replica_id})
      .has_value();
}

void Placements::drop_ended(Transaction& transaction) {
  transaction.execute("DELETE FROM placements WHERE ends_at < $1", {format_time(now())});
}

void Placements::recover() {
  Transaction transaction = database_.begin();
  transaction.execute(
      "UPDATE placements SET replica_id = '', ends_at = COALESCE(ends_at, $3) "
      "WHERE replica_id = $1 AND kind <> $2",
      {replicas_.own_id(), name_of(PlacedKind::volumes), format_time(now())});
  transaction.commit();
}

// If another is at it, that one's removal will do.
void Placements::announce(const std::string& content_hash, const std::function<void()>& removal) {
  const Placed thing{PlacedKind::blob_removal, "", content_hash, life_of_a_removal};
  if (claim(thing)) {
    return;
  }
  try {
    removal();
  } catch (const std::exception&) {
    release(thing);
    throw;
  }
  release(thing);
}

bool Placements::may_have_taken(const std::string& content_hash) {
  const Placed thing{PlacedKind::blob_removal, "", content_hash};
  if (!entry_of(thing)) {
    return false;
  }
  while (holder_of(thing)) {
    std::this_thread::sleep_for(pause_between_looks_at_removal);
  }
  return true;
}

}  // namespace provost
