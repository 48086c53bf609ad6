// Where the harness has to know that there are several providers.
#pragma once

#include "harness/services.h"

namespace provost {

// For fetching a provider's usual image, which is the operator's choice and not the caller's.
Identity as_operator(const Identity& caller);

// For the resolution's spec, which is not yet resolved otherwise.
void choose_provider(const Identity& caller, const Proposal& proposal, const Services& services,
                     const Resolution* earlier, Resolution& resolution);

// Throws `unsupported`, naming what its provider lacks.
void require_provider_for(const Proposal& proposal, const EnvironmentSpec& spec,
                          const Services& services);

// A hosted provider's checks run on one of the operator's own, and on that one's usual system.
// `record` is the site's, and is made to say so. Throws if that one is weaker than the
// operation needs.
void place_check(const Operation& operation, Services& services, EnvironmentRecord& record);

bool keeps_memory(const EnvironmentSpec& spec, const Services& services);

// Before the FileStore is asked to copy or sync the files of a living environment.
void gather_files(const std::string& environment_id, const Services& services);

// Nothing unless what it last wrote is lost.
std::optional<std::string> describe_loss(const std::string& environment_id,
                                         const Services& services);

}  // namespace provost
