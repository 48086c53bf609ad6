// A declared target is a URL that an environment's work is about. It is asked with GET, through the
// gateway and under the environment's own grants. A fragment is a JSON pointer to the target's id
// in the reply; without one, that is `/id`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "contract/grants.h"
#include "contract/restore.h"

namespace provost {

class GatewaySession;
class NetworkLog;
struct Services;

// Gives a session with the environment's grants, which writes to this log.
using OpenSession = std::function<std::unique_ptr<GatewaySession>(NetworkLog&)>;

// Throws `invalid` for too many, for one that is no URL, and for one that the grants do not allow.
void validate_targets(Services& services, const std::string& tenant, const Grants& grants,
                      const std::vector<std::string>& targets);

std::vector<TargetState> look_at_targets(Services& services, const std::string& tenant,
                                         const Grants& grants,
                                         const std::vector<std::string>& targets,
                                         const OpenSession& open_session);

}  // namespace provost
