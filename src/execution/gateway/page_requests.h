// What a browser adds to a request by itself: cookies, the page's address, a token against forgery.
// None of it says what is to be done, and some of it must not be kept.
#pragma once

#include <string_view>

#include "control/capabilities/request_match.h"
#include "control/secrets/redaction/secret_patterns.h"

namespace provost {

// Of a header, a query key or a field.
bool names_forgery_token(std::string_view name);

// The exact match of the request without all that, and with a multipart form of plain fields as an
// urlencoded one. Nothing is left out that the route takes an argument from.
std::optional<RequestMatch> match_without_page_habits(const Capabilities& capabilities,
                                                      SeenRequest request,
                                                      const http::Fields& fields);

// For the values in `Cookie` and `Set-Cookie` that are long enough to be credentials. Or null.
SharedPatterns cookie_patterns(const http::Fields& fields);

}  // namespace provost
