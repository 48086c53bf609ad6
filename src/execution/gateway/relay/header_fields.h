// Reading and editing a list of header fields in place. Names are compared without regard to case.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/message.h"

namespace provost {

// The values of all fields of that name, joined with commas.
std::optional<std::string> field_value(const http::Fields& fields, std::string_view name);

// The items of a comma-separated list, trimmed and in lower case.
std::vector<std::string> field_items(const http::Fields& fields, std::string_view name);

void remove_field(http::Fields& fields, std::string_view name);

// Takes the place of the first field of that name, or else comes last.
void set_field(http::Fields& fields, std::string_view name, std::string_view value);

// `is_unwanted` gets each item in lower case. A field that loses no item stays exactly as it was,
// and one that loses all is removed.
void remove_field_items(http::Fields& fields, std::string_view name,
                        const std::function<bool(std::string_view)>& is_unwanted);

}  // namespace provost
