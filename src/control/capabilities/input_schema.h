// The JSON Schema of a capability's arguments. A keyword that is not understood is an error, never
// a check that silently does nothing.
#pragma once

#include <string>
#include <vector>

#include "base/document.h"
#include "base/fields.h"

namespace provost {

// Throws `invalid`, naming the place.
JsonText read_input_schema(const Node& node);

// Those under `properties` and `required`.
std::vector<std::string> argument_names(const JsonText& schema);

// The arguments with the schema's defaults. Throws `invalid`, naming the argument. One that the
// schema does not name is refused, unless it has `additionalProperties`.
JsonText checked_arguments(const JsonText& schema, const JsonText& arguments);

}  // namespace provost
