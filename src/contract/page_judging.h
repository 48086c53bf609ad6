// Whether what was found on a page meets the conditions. Inside an environment this only tells when
// to stop looking; the verdict is the daemon's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "contract/check.h"
#include "contract/screen_protocol.h"

namespace provost {

// `pattern` is a whole address or a path, in which `*` is any text. The query and the fragment
// count only if it has one.
bool matches_address(std::string_view pattern, std::string_view url);

// What was found in place of the first that does not hold.
std::optional<std::string> find_unmet(const PageConditions& conditions, const PageFinding& finding);

// As in `text "Saved", POST /orders`.
std::string describe_conditions(const PageConditions& conditions);

// Null unless it is a page check that needs the browser of the action.
const PageCheck* page_check_in_place(const Check& check);

// That of `visit`. Throws `invalid` unless that is on localhost.
std::uint16_t served_port(const PageCheck& check);

}  // namespace provost
