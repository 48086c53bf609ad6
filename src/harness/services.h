// Everything that the harness works with. It owns none of it.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/faults.h"
#include "contract/operator_settings.h"
#include "contract/provider.h"
#include "control/control_plane.h"

namespace provost {

class DeviceSlots;
class Fleet;
class Gateway;
class Profiles;
class Scanner;
class Templates;
class TrafficMeter;

struct Services {
  Database& database;
  BlobStore& blobs;
  const Policy& policy;
  const TicketChecker& ticket_checker;
  Revocations& revocations;
  Ledger& ledger;
  RunCheckpoints& runs;
  EnvironmentRegistry& environments;
  AuditLog& audit;
  const AuditAnchors& anchors;
  Tokens& tokens;
  Standing& standing;
  SecretStore& secrets;
  const SigningKey& receipt_key;
  const std::vector<PublicKey>& public_keys;

  Provider& provider;
  Gateway& gateway;
  const Faults& faults;
  // Called before each decision. Throws while the operator's rules cannot be read.
  std::function<void()> refresh_policy;
  const Lease& lease;
  const Replicas& replicas;
  const Heartbeat& heartbeat;
  Assignments& assignments;
  Placements& placements;
  // As of the last refresh.
  std::function<std::shared_ptr<const OperatorSettings>()> settings = [] {
    return std::make_shared<const OperatorSettings>();
  };
  // These use the others, so they are set afterwards. Null: there are none.
  Templates* templates = nullptr;
  DeviceSlots* devices = nullptr;
  Profiles* profiles = nullptr;
  Fleet* fleet = nullptr;  // what is behind `provider`; null: that is the only one
  Scanner* scanner = nullptr;
  TrafficMeter* traffic = nullptr;

  static Services of(ControlPlane& control, Provider& provider, Gateway& gateway,
                     const Faults& faults, std::function<void()> refresh_policy) {
    return {.database = control.database,
            .blobs = *control.blobs,
            .policy = control.policy,
            .ticket_checker = control.ticket_checker,
            .revocations = control.revocations,
            .ledger = control.ledger,
            .runs = control.runs,
            .environments = control.environments,
            .audit = control.audit,
            .anchors = control.anchors,
            .tokens = control.tokens,
            .standing = control.standing,
            .secrets = control.secrets,
            .receipt_key = control.receipt_key,
            .public_keys = control.public_keys,
            .provider = provider,
            .gateway = gateway,
            .faults = faults,
            .refresh_policy = std::move(refresh_policy),
            .lease = control.lease,
            .replicas = control.replicas,
            .heartbeat = control.heartbeat,
            .assignments = control.assignments,
            .placements = control.placements};
  }
};

}  // namespace provost
