// The incidents of each tenant. Opening and closing one is audited, and none is ever removed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/incident.h"

namespace provost {
struct Services;
}  // namespace provost

namespace provost::metrics {

// The tenant whose metrics and incidents the caller means. Throws `forbidden` for an agent, and for
// anybody but the owner who names another.
std::string overseen_tenant(const Identity& caller, const std::optional<std::string>& named);

class Incidents {
 public:
  explicit Incidents(Services& services) : services_(services) {}

  Incident open(const Identity& caller, const std::optional<std::string>& tenant,
                const IncidentRequest& request);
  // Safe to repeat.
  Incident close(const Identity& caller, const std::optional<std::string>& tenant,
                 const std::string& incident_id, const IncidentClosure& closure);
  // The last opened first.
  std::vector<Incident> of(const std::string& tenant) const;

 private:
  void add_operations(Incident& incident, const std::vector<std::string>& operation_ids) const;

  Services& services_;
};

}  // namespace provost::metrics
