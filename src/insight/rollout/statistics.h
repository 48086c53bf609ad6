// Telling a change from noise.
#pragma once

#include <optional>
#include <vector>

#include "contract/template_rollout.h"

namespace provost::rollout {

using Samples = std::vector<double>;

std::optional<double> median(Samples samples);

// What a rise must exceed, both of them, to matter.
struct Tolerance {
  double percent = 0;
  double amount = 0;

  bool is_exceeded(double before, double after) const {
    return after - before > amount && after > before * (1 + (percent / 100));
  }
};

// The medians are further apart than the tolerance, and a one-sided Mann-Whitney test gives that
// order of the samples a chance below 1%. That takes five of each at least.
bool has_risen(const Samples& before, const Samples& after, const Tolerance& tolerance);

// The share that fails is higher by more than `points` of 100, and Fisher's exact test gives that a
// chance below 0.1%: strict, since it is asked again after every Run.
bool fails_more_often(const RolloutTallies& tallies, double points);

}  // namespace provost::rollout
