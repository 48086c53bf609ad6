// Keeps the cookies of a reply from a page's scripts.
#pragma once

#include "base/http/message.h"

namespace provost {

// Gives `closing_attribute` to each Set-Cookie that lacks HttpOnly.
void close_cookies(http::Fields& reply);

}  // namespace provost
