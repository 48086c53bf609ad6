// Reports and scrapes, for those who may have them. Safe to use from many threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/metrics_report.h"

namespace provost {

class Harness;
struct MetricsSettings;
struct Services;

namespace metrics {
class Incidents;
}  // namespace metrics

// As the caller wrote it.
struct ReportQuery {
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> step;
  std::optional<std::string> tenant;
  std::optional<Risk> risk;
  std::optional<std::string> task_set;
};

class Reports {
 public:
  // Counts from now on.
  Reports(Services& services, Harness& harness,
          std::function<std::shared_ptr<const MetricsSettings>()> settings);
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;
  ~Reports();

  MetricsReport report(const Identity& caller, const ReportQuery& query);
  // In the format of Prometheus: of the caller's tenant, and for the owner of all.
  std::string scrape(const Identity& caller);
  bool is_scrape_token(std::string_view token) const;

  metrics::Incidents& incidents();

  // Counts what has happened so far, as each reading does.
  void catch_up();
  // After the last operation.
  void shut_down();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost
