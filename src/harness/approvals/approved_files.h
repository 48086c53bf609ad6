// The files that a yes is for, where no copy can stand in for them: a folder that is used in place,
// and a living environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/approval.h"
#include "harness/services.h"

namespace provost {

// Fills in the approval's `environment_id`, `contributors` and `unpinned`.
void note_files(Services& services, Reader& reader, const Resolution& resolution,
                Approval& approval);

// Why the files are no longer as they were when it was asked for, if that is known.
// `folder_digest` is the present one.
std::optional<std::string> find_change(Reader& reader, const Approval& approval,
                                       const std::string& folder_digest);
// The same, and looks at the folder itself. Never call it within a transaction.
std::optional<std::string> find_change(Services& services, const Approval& approval,
                                       const EnvironmentSpec& resolved);

}  // namespace provost
