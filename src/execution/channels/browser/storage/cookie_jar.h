// All the cookies of a browser, with all that a site could tell them apart by.
#pragma once

#include <vector>

#include "contract/profile_state.h"

namespace provost::browser {

class Browser;

std::vector<StoredCookie> read_cookie_jar(Browser& browser);

// Returns how many of them Chromium would not take.
std::size_t fill_cookie_jar(Browser& browser, const std::vector<StoredCookie>& cookies);

}  // namespace provost::browser
