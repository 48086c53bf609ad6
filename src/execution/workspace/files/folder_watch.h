// Reports changes to a file, or in a folder, until it is gone.
#pragma once

#include <functional>
#include <string>

#include "contract/action.h"
#include "contract/file_listing.h"

namespace provost {

// Told each event, and a path that leads to its file.
using WatchReport = std::function<void(const FileEvent&, const std::string& way)>;

// A rename is a `moved_away` and a `created`. Paths are below the folder, or the file's own name.
// The steps by which a file action replaces a file are not told, only that it is `created`, or with
// `details` that it is `modified`.
void watch_path(const FileAction& action, const WatchReport& report);

}  // namespace provost
