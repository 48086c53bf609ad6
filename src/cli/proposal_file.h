// A proposal in a file, as the REST API takes it, in JSON or YAML.
#pragma once

#include "cli/host_path.h"
#include "contract/proposal.h"

namespace provost::cli {

// A relative workspace or mount source starts from the file's folder. Nothing else is added, so
// the file means the same here as over REST. Throws `invalid`, naming the place.
Proposal read_proposal(const InputFile& file);

}  // namespace provost::cli
