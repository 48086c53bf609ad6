// What requests must keep to beyond their types, as far as it holds for one field by itself.
#pragma once

#include <string_view>

#include "api/openapi/schema.h"

namespace provost::openapi {

// For the constructor of Schemas. The structs' `validate` functions enforce these, and Schemathesis
// finds any that the daemon does not.
json::object request_rules();

json::object query_schema(Schemas& schemas, std::string_view path, std::string_view key);

}  // namespace provost::openapi
