#pragma once

#include <string_view>

namespace provost::browser {

// inside/*.js. It defines read() and write(), and its value is the page's origin.
std::string_view storage_script();

}  // namespace provost::browser
