// The text of inside/*.js, which runs in an isolated world of every document.
#pragma once

#include <string_view>

namespace provost::browser {

std::string_view inside_script();

}  // namespace provost::browser
