// A token's holder may name no path of the daemon's machine, so its folder is sent there.
#pragma once

#include "contract/environment_spec.h"

namespace provost::cli {

// If the workspace is a folder, uploads it less what the spec hides, unless the daemon has those
// very bytes from this caller already. The spec then names the upload, and hides nothing.
void upload_workspace(EnvironmentSpec& spec);

}  // namespace provost::cli
