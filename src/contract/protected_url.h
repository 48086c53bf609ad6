// Where the daemon may take keys from and send credentials to.
#pragma once

#include <string_view>

namespace provost {

// Whether the URL is https, or on this machine's loopback. Throws `invalid` if it is no web URL.
bool is_protected_url(std::string_view url);

}  // namespace provost
