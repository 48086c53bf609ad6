#pragma once

#include <string>
#include <vector>

#include "contract/proposal.h"
#include "harness/services.h"

namespace provost {

// The name of the channel that takes the action. Throws for what is known by now to stand in its
// way, also in that of its checks, which would otherwise be found only after the action has run.
std::string choose_channel(const Proposal& proposal, const Resolution& resolution,
                           const std::vector<DeclaredCheck>& checks, const Services& services);

}  // namespace provost
