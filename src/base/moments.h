// Points of time as people write them.
#pragma once

#include <string_view>

#include "base/time.h"

namespace provost {

// Takes RFC 3339 with any offset, a date (its start in UTC), or a duration before `present`, as in
// `24h`. Throws `invalid`, also for a time before 1970 or after 9000.
Time parse_moment(std::string_view text, Time present);

bool is_relative_moment(std::string_view text);

}  // namespace provost
