// Tells a tenant's webhook what needs a person. Events wait in the database until they are taken,
// so each arrives at least once. They are signed as Standard Webhooks has it, with Ed25519.
#pragma once

#include <memory>
#include <string>

#include "base/json.h"
#include "harness/living/alarm_clock.h"
#include "harness/services.h"

namespace provost {

class Allowance;

class Announcer {
 public:
  explicit Announcer(Services& services);
  Announcer(const Announcer&) = delete;
  Announcer& operator=(const Announcer&) = delete;
  ~Announcer();

  // Also sends what an earlier daemon could not.
  void start();
  void stop();
  // For what another replica has left.
  void look_again();

  // Does nothing if the tenant has no webhook.
  void announce(Transaction& transaction, const std::string& tenant, std::string_view type,
                json::value data);

 private:
  bool deliver_next(const std::string& tenant);

  Services& services_;
  std::unique_ptr<Allowance> allowance_;
  AlarmClock alarms_;
};

}  // namespace provost
