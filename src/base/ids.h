// Random bytes and object ids.
#pragma once

#include <string>
#include <string_view>

namespace provost {

// From the kernel's generator; fit for keys.
std::string random_bytes(std::size_t count);

// "PREFIX_" and 28 hex digits: the time in milliseconds, then 64 random bits. Ids made later sort
// later, which keeps index inserts at the end.
std::string new_id(std::string_view prefix);

}  // namespace provost
