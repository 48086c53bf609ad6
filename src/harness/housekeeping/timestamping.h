// Has an RFC 3161 authority time-stamp the heads of the audit logs. Safe to use from many threads.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/time.h"
#include "contract/identity.h"
#include "control/audit/format/chain.h"
#include "control/audit/format/timestamp.h"

namespace provost {

struct Services;

struct TimestampSettings {
  std::string authority;  // its URL; empty: there is none
  std::string ca_file;
  Duration interval = std::chrono::hours(1);
};

class Timestamping {
 public:
  // From now on, stamps at each interval the heads that have moved.
  Timestamping(Services& services, std::function<TimestampSettings()> settings);

  // For the owner, and for an admin's own tenant. Throws `unavailable` if the authority fails.
  AuditTimestamp stamp_now(const Identity& caller, const std::optional<std::string>& tenant);

 private:
  AuditTimestamp stamp(const AuditHead& head, const TimestampSettings& settings,
                       const std::stop_token& stop);
  bool has_moved(const AuditHead& head) const;
  void stamp_moved_heads(const TimestampSettings& settings, const std::stop_token& stop);
  void stamp_regularly(const std::stop_token& stop);

  Services& services_;
  std::function<TimestampSettings()> settings_;
  std::jthread stamper_;
};

}  // namespace provost
