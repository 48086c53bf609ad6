// Every metric, with its tier and its formula.
#pragma once

#include <vector>

#include "contract/metrics_report.h"
#include "insight/metrics/figures.h"

namespace provost::metrics {

// How things stand now.
struct PresentState {
  std::int64_t audit_records = 0;
  std::int64_t damaged_records = 0;
  std::int64_t uncounted_records = 0;
  std::int64_t policy_exceptions = 0;
  std::int64_t residual_resources = 0;
  std::map<std::string, std::int64_t> environments;  // by state, of those that are not gone
};

struct SystemFlaws {
  std::int64_t systems = 0;  // whose packages were looked up
  std::int64_t advisories = 0;
};

struct MetricInputs {
  const Figures& figures;
  const CostReport& cost;
  const std::vector<Incident>& incidents;
  const PresentState& present;
  SystemFlaws flaws;
};

std::vector<Metric> metrics_of(const MetricInputs& inputs);

}  // namespace provost::metrics
