// What is to be booked for events. Mostly an event only says which record to count afresh, so it
// does no harm to book for it late or twice.
#pragma once

#include <memory>
#include <vector>

#include "contract/environment_record.h"
#include "insight/metrics/audit_feed.h"
#include "insight/metrics/tallies.h"

namespace provost {
struct Services;
}  // namespace provost

namespace provost::metrics {

// As tallies keep it.
std::string task_set_name(std::string_view label);
Facets facets_of(const Operation& operation);

class Bookings {
 public:
  Bookings(Services& services, std::string tenant)
      : services_(services), tenant_(std::move(tenant)) {}

  void add(const std::vector<AuditEvent>& events);
  void add(const EnvironmentRecord& environment);

  const std::vector<Booking>& all() const { return bookings_; }
  // Those that have ended with the events.
  const std::vector<std::shared_ptr<const Operation>>& ended() const { return ended_; }

 private:
  // Null if there is none.
  std::shared_ptr<const Operation> operation(const std::string& operation_id);
  Facets facets_of_environment(const EnvironmentRecord& environment);
  void add_operation(const std::string& operation_id, const std::vector<const AuditEvent*>& events);
  void add_occurrence(const AuditEvent& event);
  void add_auto_stop(const AuditEvent& event, const EnvironmentRecord& environment,
                     Figures& figures);

  Services& services_;
  std::string tenant_;
  std::map<std::string, std::shared_ptr<const Operation>> operations_;
  std::vector<Booking> bookings_;
  std::vector<std::shared_ptr<const Operation>> ended_;
};

}  // namespace provost::metrics
