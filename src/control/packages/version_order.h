// Which of two versions is the later one, by the rules of their ecosystem.
#pragma once

#include <compare>
#include <string_view>

#include "contract/package.h"

namespace provost {

// It takes any text. Debian's epochs are left out, since the names of its files lack them.
std::weak_ordering compare_versions(Ecosystem ecosystem, std::string_view left,
                                    std::string_view right);

}  // namespace provost
