#pragma once

#include <optional>

#include "contract/environment_record.h"
#include "contract/identity.h"
#include "harness/services.h"

namespace provost {

class Environments;

// Works out what the proposal's names stand for now. Throws `invalid` if a host path is missing.
// For a caller who may name no host path it looks at none, so that the answer reveals nothing.
//
// What the spec's origin holds already is kept. So is the image of an `earlier` resolution of the
// same proposal if it came from a tag, since only a registry could say where that points now.
Resolution resolve(const Identity& caller, const Proposal& proposal, Services& services,
                   const Environments& environments, const Resolution* earlier = nullptr);

// The record of a single operation's environment that is in quarantine, if the caller may see it.
std::optional<EnvironmentRecord> find_quarantined(const Identity& caller,
                                                  const std::string& environment_id,
                                                  Services& services);

}  // namespace provost
