// Rules that leave the decision to Open Policy Agent, through its Data API.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "contract/proposal.h"
#include "control/policy/rule.h"

namespace provost {

// Posts JSON to a URL of the operator's and returns the body of a 200 reply. Throws otherwise.
using PostJson = std::function<std::string(const std::string& url, const std::string& body)>;

// The rule with the effect that OPA gives it, or with none if its document is undefined. If OPA
// cannot be asked or understood, the effect is `deny`.
Rule consult_opa(const Rule& rule, const PostJson& post, const Identity& caller,
                 const Proposal& proposal, const Resolution& resolution, Risk risk);

}  // namespace provost
