// Comparing time to ready, cold start, cost and size.
#pragma once

#include <string>
#include <vector>

#include "contract/prices.h"
#include "contract/template.h"
#include "insight/rollout/findings.h"
#include "insight/rollout/statistics.h"
#include "insight/rollout/trial.h"

namespace provost::rollout {

// One sample of each for a Run, as far as it has them.
struct RunFigures {
  Samples time_to_ready_ms;
  Samples cold_start_ms;  // the same, where nothing had been started ahead
  Samples cost;
  Samples cost_of_least_delay;  // what it would cost more if it took `min_delay` longer

  void add(const RunFigures& more);
};

class Measuring {
 public:
  Measuring(const Studio& studio, const RolloutCheck& settings, const PriceList& prices)
      : studio_(studio), settings_(settings), prices_(prices) {}

  Sides<RunFigures> figures_of(const Trial& trial) const;
  Sides<RunFigures> figures_of(const Sides<LiveRuns>& live) const;

  // Whether more samples might show a rise.
  bool is_suspect(const Sides<RunFigures>& figures) const;
  // `where` is as in "in live Runs".
  void compare(const Sides<RunFigures>& figures, const std::string& where,
               Findings& findings) const;
  std::vector<RolloutMeasure> medians_of(const Sides<RunFigures>& figures,
                                         const std::string& source) const;

  // A machine that lacks the image must fetch and unpack it before its first start.
  RolloutMeasure compare_sizes(const Sides<TemplateRecord>& versions, Findings& findings) const;

 private:
  // They are newest first.
  RunFigures figures_of(const std::vector<Operation>& operations) const;

  const Studio& studio_;
  const RolloutCheck& settings_;
  const PriceList& prices_;
};

}  // namespace provost::rollout
