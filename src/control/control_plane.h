// Owns the control parts of one home, opened in the order in which they need each other.
// Only the process that holds the home's lock may make one: doing so takes over the lease.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/home.h"
#include "control/audit/anchors.h"
#include "control/audit/audit_log.h"
#include "control/environments/registry.h"
#include "control/identity/standing.h"
#include "control/identity/tokens.h"
#include "control/identity/workload_tokens.h"
#include "control/ledger/ledger.h"
#include "control/ledger/run_checkpoints.h"
#include "control/policy/policy.h"
#include "control/policy/revocations.h"
#include "control/policy/ticket_checker.h"
#include "control/replicas/assignments.h"
#include "control/replicas/heartbeat.h"
#include "control/replicas/placements.h"
#include "control/secrets/secret_store.h"
#include "store/blobs.h"
#include "store/settings.h"

namespace provost {

struct KeyRing;

struct ControlPlane {
  ControlPlane(const Home& home, PolicySettings settings, const StoreSettings& store = {});

  std::vector<PublicKey> public_keys;
  SigningKey receipt_key;
  Database database;
  Lease lease;
  Replicas replicas{database, lease};
  Heartbeat heartbeat;
  Assignments assignments{database, replicas};
  Placements placements{database, replicas};
  std::unique_ptr<BlobStore> blobs;
  AuditLog audit;
  AuditAnchors anchors;
  Tokens tokens;
  Standing standing;
  WorkloadTokens workload_tokens;
  SecretStore secrets;
  Revocations revocations;
  TicketChecker ticket_checker;
  Policy policy;
  Ledger ledger;
  RunCheckpoints runs;
  EnvironmentRegistry environments;

 private:
  ControlPlane(const Home& home, PolicySettings settings, const StoreSettings& store, KeyRing keys);
};

}  // namespace provost
