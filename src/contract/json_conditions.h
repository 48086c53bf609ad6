// Conditions on a JSON document, by JSON Pointer (RFC 6901). All must hold.
//
// A condition is the value that must be there, or an object with only the keys `equals`,
// `at_least`, `at_most`, `not` and `exists`. None holds unless the pointer's parent is there.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fields.h"

namespace provost {

using JsonConditions = std::map<std::string, JsonText>;

// Throws `invalid`.
void validate_conditions(const JsonConditions& conditions);
void validate_pointer(std::string_view pointer);

// The first that does not hold, in words. Text that is no JSON counts as one string, trimmed.
std::optional<std::string> find_unmet(const JsonConditions& conditions, std::string_view document);

// The string or the number at the pointer, as text.
std::optional<std::string> find_scalar(std::string_view document, const std::string& pointer);

// The document as JSON, or as one string if it is none.
JsonText as_json(std::string_view document);

}  // namespace provost
