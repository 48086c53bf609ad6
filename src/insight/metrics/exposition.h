// Figures in the text format of Prometheus.
#pragma once

#include <string>
#include <vector>

#include "insight/metrics/definitions.h"
#include "insight/metrics/tallies.h"

namespace provost::metrics {

inline constexpr std::string_view exposition_type = "text/plain; version=0.0.4; charset=utf-8";

struct TenantFigures {
  std::string tenant;
  std::map<Facets, Figures> of_all_time;
  std::vector<Incident> incidents;
  PresentState present;
};

std::string exposition_of(const std::vector<TenantFigures>& tenants, const PriceList& prices);

}  // namespace provost::metrics
