// What an environment relies on is noted when it is put away, and looked at again on a restore.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "contract/environment_spec.h"
#include "contract/identity.h"
#include "contract/restore.h"
#include "harness/restore/targets.h"

namespace provost {

struct Services;

// As things are now, for this caller. `spec` is resolved. `open_session` is called only if there
// are targets, which are then asked; what goes wrong there is part of the result.
Circumstances note_circumstances(Services& services, const Identity& caller,
                                 const EnvironmentSpec& spec,
                                 const std::vector<std::string>& targets,
                                 const OpenSession& open_session);

// Each thing that has changed. Secrets that `spec` no longer grants do not count.
std::vector<RestoreFinding> recheck(const EnvironmentSpec& spec, const Circumstances& before,
                                    const Circumstances& present);

// As in "credential TOKEN: it has expired or been removed; login https://...: it answers 401".
std::string describe_findings(const std::vector<RestoreFinding>& findings);

}  // namespace provost
