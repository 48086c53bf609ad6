// One check of a candidate against its baseline, from the history to the verdict.
#pragma once

#include "contract/prices.h"
#include "insight/rollout/trial.h"

namespace provost::rollout {

// Changes nothing about the roll-out.
RolloutReport check_candidate(const Studio& studio, const RolloutCheck& settings,
                              const PriceList& prices);

}  // namespace provost::rollout
