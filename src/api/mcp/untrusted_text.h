// Text that a page or a program has chosen, as a model is given it.
#pragma once

#include <string>
#include <string_view>

namespace provost::mcp {

// Between <untrusted-ID> and </untrusted-ID>, each on a line of its own. The ID is drawn after the
// text is known, and nothing in between looks like such a tag or is a control character.
std::string fence(std::string_view text);

}  // namespace provost::mcp
