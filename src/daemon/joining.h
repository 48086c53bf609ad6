// What a replica does before it opens the store.
#pragma once

#include "api/replicas/peer_link.h"
#include "base/home.h"
#include "daemon/replica_settings.h"

namespace provost {

// Listens for the others, gets their keys, and sets `store.membership`.
PeerLinkOptions join_replicas(const Home& home, const ReplicaSettings& settings,
                              StoreSettings& store);

}  // namespace provost
