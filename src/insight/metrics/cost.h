// What figures come to in money.
#pragma once

#include "contract/environment_record.h"
#include "contract/metrics_report.h"
#include "insight/metrics/figures.h"

namespace provost::metrics {

// Failed Runs stay in the cost, and only verified ones divide it.
CostReport cost_in(const Figures& figures, const PriceList& prices);

MeasuredRates rates_in(const Figures& figures);

// Of one operation, and of the whole life of an environment, which may be null.
double cost_of(const Operation& operation, const EnvironmentRecord* environment,
               const PriceList& prices);

}  // namespace provost::metrics
