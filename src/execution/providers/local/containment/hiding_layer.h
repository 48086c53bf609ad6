#pragma once

#include <string>
#include <vector>

namespace provost {

// Fills the folder `layer` with overlay whiteouts for the paths in `base` that match. A hidden
// folder takes one whiteout whatever it holds, and folders where nothing can match are not read.
void make_hiding_layer(const std::string& layer, const std::string& base,
                       const std::vector<std::string>& patterns);

}  // namespace provost
