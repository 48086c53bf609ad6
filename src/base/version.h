#pragma once

#include <string_view>

namespace provost {

// The product's version, as in "0.1.0".
std::string_view version();

}  // namespace provost
