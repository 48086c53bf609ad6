// What the steps of the lifecycle share.
#pragma once

#include <mutex>

#include "base/worker_pool.h"
#include "control/environments/snapshot_registry.h"
#include "harness/living/alarm_clock.h"
#include "harness/living/chain_access.h"
#include "harness/living/device_slots.h"
#include "harness/living/roster.h"
#include "harness/services.h"

namespace provost {

struct LivingParts {
  LivingParts(Services& all_services, ChainAccess& access)
      : services(all_services), chain(access) {}

  Services& services;
  ChainAccess& chain;
  SnapshotRegistry snapshots{services.database, services.lease, services.audit};
  DeviceSlots devices{[this] { return services.settings(); }};
  std::mutex one_shot_mutex;  // for retrying the clean-up of a single operation's environment
  PortRelay ports;
  AlarmClock alarms;
  Roster roster;
  WorkerPool workers;
};

}  // namespace provost
