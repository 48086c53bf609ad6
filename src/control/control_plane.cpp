#include "control/control_plane.h"

#include <utility>

#include "control/identity/key_ring.h"
#include "control/stores/stores.h"
#include "store/schema.h"

namespace provost {

ControlPlane::ControlPlane(const Home& home, PolicySettings settings, const StoreSettings& store)
    : ControlPlane(home, std::move(settings), store, KeyRing::open(home)) {}

ControlPlane::ControlPlane(const Home& home, PolicySettings settings, const StoreSettings& store,
                           KeyRing keys)
    : public_keys(std::move(keys.public_keys)),
      receipt_key(std::move(keys.receipts)),
      database(choose_engine(home, store, keys.audience), schema_migrations()),
      lease(take_into_use(database, home, store), store.membership, store.on_loss),
      heartbeat(database, lease, replicas, store.membership ? store.membership->lease : Duration()),
      blobs(open_blobs(home, store, database, lease.is_shared() ? &placements : nullptr)),
      audit(database, std::move(keys.audit)),
      anchors(database, audit, home.audit_heads_file()),
      tokens(database),
      standing(database, tokens, lease.is_shared()),
      workload_tokens(std::move(keys.workloads)),
      secrets(database, audit, home.sealing_key_file(), workload_tokens),
      revocations(database, audit),
      ticket_checker({keys.tickets.public_key()}, keys.audience, revocations),
      policy(std::move(settings), std::move(keys.tickets), keys.audience),
      ledger(database, lease, audit),
      runs(database, lease),
      environments(database, lease, audit) {}

}  // namespace provost
