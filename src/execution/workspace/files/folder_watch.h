// Reports changes to a file, or in a folder, until it is gone.
#pragma once

#include <functional>
#include <string>

#include "contract/file_listing.h"

namespace provost {

// A rename is a `deleted` and a `created`. Paths are below the folder, or the file's own name.
void watch_path(const std::string& path, bool recursive,
                const std::function<void(const FileEvent&)>& report);

}  // namespace provost
