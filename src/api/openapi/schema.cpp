#include "api/openapi/schema.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <utility>

namespace provost::openapi {
namespace {

// Without its namespaces.
std::string name_of_type(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  const std::string_view name = demangled ? demangled.get() : type.name();
  return std::string(name.substr(name.rfind(':') + 1));
}

}  // namespace

void Properties::add_tag(std::string_view type) {
  properties_["type"] = {{"type", "string"}, {"const", type}};
  required_.emplace_back("type");
}

void Properties::add(std::string_view name, Shape shape, bool has_exact_form, bool is_required) {
  json::object schema = shape(schemas_);
  properties_[name] = std::move(schema);
  has_exact_forms_ = has_exact_forms_ || has_exact_form;
  if (is_required) {
    required_.emplace_back(name);
  }
}

json::object Properties::take_schema() {
  json::object schema{{"type", "object"}, {"properties", std::move(properties_)}};
  if (!required_.empty()) {
    schema["required"] = std::move(required_);
  }
  if (has_exact_forms_) {
    schema["patternProperties"].emplace_object()["_base64$"].emplace_object();
  }
  return schema;
}

json::object Schemas::refer_to(const std::type_info& type, void (*describe)(Properties&)) {
  const std::string name = name_of_type(type);
  if (const auto [known, is_new] = types_.emplace(name, &type); is_new) {
    Properties properties(*this);
    describe(properties);
    schemas_[name] = properties.take_schema();
  } else if (*known->second != type) {
    throw Error("two types of the API are called " + name);
  }
  return {{"$ref", "#/components/schemas/" + name}};
}

json::object Schemas::take_all() {
  json::object all;
  for (auto& [name, schema] : schemas_) {
    all[name] = std::move(schema);
  }
  return all;
}

json::object plain_schema(std::string_view type, std::string_view format) {
  json::object schema{{"type", type}};
  if (!format.empty()) {
    schema["format"] = format;
  }
  return schema;
}

json::object unsigned_schema() {
  return {{"type", "integer"}, {"minimum", 0}};
}

json::object choice_schema(std::span<const std::string_view> names) {
  return {{"type", "string"}, {"enum", json::array(names.begin(), names.end())}};
}

json::object list_schema(Schemas& schemas, Shape item) {
  return {{"type", "array"}, {"items", item(schemas)}};
}

json::object map_schema(Schemas& schemas, Shape item) {
  return {{"type", "object"}, {"additionalProperties", item(schemas)}};
}

json::object either_schema(Schemas& schemas, std::initializer_list<Shape> shapes) {
  json::array choices;
  for (const Shape shape : shapes) {
    choices.emplace_back(shape(schemas));
  }
  return {{"anyOf", std::move(choices)}};
}

json::object null_schema(Schemas& /*schemas*/) {
  return plain_schema("null");
}

}  // namespace provost::openapi
