// Reads other people's JSON, in which any member may be missing or of another type.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace provost::loose {

// Throws `invalid`, naming `source`. Unlike parse_json(), it takes duplicate keys and bad UTF-8.
json::value parse(std::string_view text, std::string_view source);

// Each gives null, or something empty, where there is no such thing.
const json::value& member(const json::value& value, std::string_view key);
std::string text(const json::value& value);
std::string text(const json::value& value, std::string_view key);
const json::array& items(const json::value& value, std::string_view key);

}  // namespace provost::loose
