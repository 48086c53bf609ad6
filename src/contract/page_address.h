// The addresses that a browser may be sent to.
#pragma once

#include <string>
#include <string_view>

namespace provost {

// http:, https:, data:, file: or about:blank. Throws `invalid`, naming `what`.
void validate_page_address(std::string_view url, std::string_view what);

// As a browser writes it: in lower case, without the usual port. Throws `invalid` unless `text` is
// like "https://shop.test:8443".
std::string canonical_origin(std::string_view text);

}  // namespace provost
