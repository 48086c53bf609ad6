// A proposal in a file, as the REST API takes it, in JSON or YAML.
#pragma once

#include "base/document.h"
#include "cli/host_path.h"
#include "contract/proposal.h"

namespace provost::cli {

// A relative workspace, image or mount source starts from the file's folder. Nothing else is added,
// so the file means the same here as over REST. Throws `invalid`, naming the place.
Proposal read_proposal(const InputFile& file);
Proposal read_proposal(Document document, const std::string& folder);

}  // namespace provost::cli
