// Names that are one slip of the hand away from that of a popular package.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/package.h"

namespace provost {

// The popular name, among the built-in ones and `more`, that this one could be taken for. Nothing
// if it is well known itself. All are in their normal form.
std::optional<std::string> find_look_alike(Ecosystem ecosystem, const std::string& name,
                                           const std::vector<std::string>& more);

}  // namespace provost
