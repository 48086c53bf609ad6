// Which requests to a guarded host are held, and what the ledger is told about one.
#pragma once

#include "control/capabilities/request_match.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/guarding.h"

namespace provost {

// Those that match a capability and, where the guard is strict, all other writes.
bool is_to_be_held(const Guarding& guarding, const PolicyEdition& edition,
                   const std::string& tenant, const SeenRequest& request);

// `request` has no credentials in it yet.
CallAction action_for(const HttpRequest& request, SeenRequest seen, std::string url,
                      const PolicyEdition& edition, const SessionTerms& terms);

}  // namespace provost
