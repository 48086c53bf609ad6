// How risky a call is. The declared risk is the least. Every two points raise it by one grade:
// confidential data counts one and restricted data two; an effect that is not reversible, an effect
// on production, and a caller who is an agent count one each.
#pragma once

#include <algorithm>

#include "contract/capability.h"

namespace provost {

inline Risk grade(const Capability& capability, Role caller) {
  int points = std::max(static_cast<int>(capability.sensitivity) - 1, 0);
  points += !capability.read_only && !capability.reversible ? 1 : 0;
  points += !capability.read_only && capability.environment == Tier::production ? 1 : 0;
  points += caller == Role::agent ? 1 : 0;
  return static_cast<Risk>(
      std::min(static_cast<int>(capability.risk) + (points / 2), static_cast<int>(Risk::high)));
}

inline Risk worst_grade(const Capability& capability) {
  return grade(capability, Role::agent);
}

}  // namespace provost
