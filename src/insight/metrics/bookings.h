// What is to be booked for events. Mostly an event only says which record to count afresh, so it
// does no harm to book for it late or twice.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "contract/environment_record.h"
#include "harness/traffic_meter.h"
#include "insight/metrics/audit_feed.h"
#include "insight/metrics/tallies.h"

namespace provost {
struct Services;
}  // namespace provost

namespace provost::metrics {

// As tallies keep it.
std::string task_set_name(std::string_view label);

// What to do about a record that cannot be read. It may only be the database's passing trouble.
enum class Unreadable : std::uint8_t { fail, pass_over };

class Bookings {
 public:
  Bookings(Services& services, std::string tenant, Unreadable unreadable = Unreadable::fail)
      : services_(services), tenant_(std::move(tenant)), unreadable_(unreadable) {}

  void add(const std::vector<AuditEvent>& events);
  void add(const EnvironmentRecord& environment);
  void add(const std::string& environment_id, const MeteredTraffic& traffic);

  // With no task set of its own, it has that of its living environment.
  Facets facets_of(const Operation& operation);

  const std::vector<Booking>& all() const { return bookings_; }
  // Those that have ended with the events.
  const std::vector<std::shared_ptr<const Operation>>& ended() const { return ended_; }

 private:
  // These give null if there is none.
  std::shared_ptr<const Operation> operation(const std::string& operation_id);
  const EnvironmentRecord* environment(const std::string& environment_id);
  const EnvironmentRecord* living_environment_of(const Operation& operation);
  void attempt(const std::string& what, const std::function<void()>& work) const;
  Facets facets_of_environment(const EnvironmentRecord& environment);
  void add_operation(const std::string& operation_id, const std::vector<const AuditEvent*>& events);
  void add_occurrence(const AuditEvent& event);
  void add_auto_stop(const AuditEvent& event, const EnvironmentRecord& environment,
                     Figures& figures);

  Services& services_;
  std::string tenant_;
  Unreadable unreadable_;
  std::map<std::string, std::optional<EnvironmentRecord>> environments_;
  std::map<Facets, std::size_t> traffic_places_;  // among the bookings
  std::map<std::string, std::shared_ptr<const Operation>> operations_;
  std::vector<Booking> bookings_;
  std::vector<std::shared_ptr<const Operation>> ended_;
};

}  // namespace provost::metrics
