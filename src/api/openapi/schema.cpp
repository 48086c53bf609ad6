#include "api/openapi/schema.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace provost::openapi {
namespace {

constexpr std::string_view capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

// Any text has a twin. Only those of the fields that are meant for bytes are listed.
constexpr auto byte_fields = names("argv", "body", "content", "cwd", "destination", "new_text",
                                   "old_text", "path", "stdin", "text", "value");

// Without its namespaces, and after the name of any type that it is declared in.
std::string name_of_type(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : type.name();
  name.erase(0, name.find_first_of(capitals));
  std::erase(name, ':');
  return name;
}

json::object reference_to(const std::string& name) {
  return {{"$ref", "#/components/schemas/" + name}};
}

void merge_keywords(json::object& schema, const json::object& more) {
  for (const auto& keyword : more) {
    json::value& present = schema[keyword.key()];
    if (present.is_object() && keyword.value().is_object()) {
      merge_keywords(present.get_object(), keyword.value().get_object());
    } else {
      present = keyword.value();
    }
  }
}

json::object twin_schema(std::string_view name, bool is_list) {
  json::object twin{{"type", "string"}, {"contentEncoding", "base64"}};
  if (is_list) {
    twin = {{"type", "array"}, {"items", twin}};
  }
  twin["description"] = "The exact bytes of `" + std::string(name) + "`, where it is not UTF-8";
  return twin;
}

}  // namespace

void Properties::add_tag(std::string_view type) {
  properties_["type"] = {{"type", "string"}, {"const", type}};
  required_.emplace_back("type");
}

void Properties::add(std::string_view name, Shape shape, bool has_exact_form, bool is_required) {
  const bool is_request = schemas_.direction() == Direction::request;
  json::object schema = shape(schemas_);
  const bool is_list = schema.contains("items");
  const std::string member = "." + std::string(name);
  if (is_request && !schemas_.apply_rule(owner_ + member, schema)) {
    schemas_.apply_rule(member, schema);
  }
  properties_[name] = is_request && !is_required ? or_null(std::move(schema)) : std::move(schema);
  if (is_required || !(is_request || is_sparse_)) {
    required_.emplace_back(name);
  }
  if (has_exact_form && std::ranges::count(byte_fields, name) > 0) {
    const json::object twin = twin_schema(name, is_list);
    properties_[std::string(name) + "_base64"] = is_request ? or_null(twin) : twin;
  }
}

json::object Properties::take_schema() {
  json::object schema{{"type", "object"}, {"properties", std::move(properties_)}};
  if (!required_.empty()) {
    schema["required"] = std::move(required_);
  }
  if (schemas_.direction() == Direction::request) {
    schema["additionalProperties"] = false;
    schemas_.apply_rule(owner_, schema);
  }
  return schema;
}

json::object Schemas::of(Shape shape, Direction direction) {
  direction_ = direction;
  return shape(*this);
}

std::pair<std::string, bool> Schemas::claim(const std::type_info& type, const std::string& name) {
  const auto [known, is_new] = types_.emplace(std::pair(name, direction_), &type);
  if (*known->second != type) {
    throw Error("two types of the API are called " + name);
  }
  if (is_new && direction_ == Direction::request && schemas_.contains(name)) {
    throw Error(name + " was met in a reply before it was met in a request");
  }
  const bool is_shared =
      direction_ == Direction::reply && types_.contains({name, Direction::request});
  return {is_shared ? "Recorded" + name : name, is_new};
}

json::object Schemas::refer_to_struct(const std::type_info& type, void (*describe)(Properties&)) {
  const auto [name, is_new] = claim(type, name_of_type(type));
  if (is_new) {
    Properties properties(*this, name);
    describe(properties);
    schemas_[name] = properties.take_schema();
  }
  return reference_to(name);
}

json::object Schemas::refer_to_enum(const std::type_info& type,
                                    std::span<const std::string_view> names) {
  const std::string name = name_of_type(type);
  const json::object schema{{"type", "string"}, {"enum", json::array(names.begin(), names.end())}};
  if (schemas_.emplace(name, schema).first->second != schema) {
    throw Error("two types of the API are called " + name);
  }
  return reference_to(name);
}

json::object Schemas::refer_to_variant(const std::type_info& type, const std::type_info& first,
                                       std::span<const std::string_view> tags,
                                       std::initializer_list<Shape> choices) {
  const std::string first_name = name_of_type(first);
  const auto [name, is_new] = claim(type, first_name.substr(first_name.find_last_of(capitals)));
  if (is_new) {
    json::array references;
    json::object mapping;
    for (const Shape choice : choices) {
      const json::object reference = choice(*this);
      mapping[tags[references.size()]] = reference.at("$ref");
      references.emplace_back(reference);
    }
    schemas_[name] = {{"oneOf", references},
                      {"discriminator", {{"propertyName", "type"}, {"mapping", mapping}}}};
  }
  return reference_to(name);
}

bool Schemas::apply_rule(const std::string& key, json::object& schema) {
  const json::value* rule = rules_.if_contains(key);
  if (rule != nullptr) {
    merge_keywords(schema, rule->as_object());
    applied_[key] = true;
  }
  return rule != nullptr;
}

json::object Schemas::take_all() {
  for (const auto& rule : rules_) {
    if (!applied_.contains(rule.key())) {
      throw Error("no request has the " + std::string(rule.key()) + " that a rule is for");
    }
  }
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

json::object integer_schema(const Schemas& schemas, bool is_signed, std::uint64_t most) {
  const bool is_wide = most > std::numeric_limits<std::int32_t>::max();
  json::object schema = plain_schema("integer", is_wide ? "int64" : "int32");
  if (!is_signed) {
    schema["minimum"] = 0;
  }
  if (schemas.direction() == Direction::request) {
    schema["maximum"] = std::min<std::uint64_t>(most, codec::largest_integer);
  }
  return schema;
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

json::object or_null(json::object schema) {
  const json::object null = plain_schema("null");
  if (json::value* type = schema.if_contains("type")) {
    if (type->is_string()) {
      *type = json::array{*type, "null"};
    }
  } else if (json::value* choices = schema.if_contains("anyOf")) {
    if (choices->as_array().back() != null) {
      choices->as_array().emplace_back(null);
    }
  } else if (const json::value* target = schema.if_contains("$ref")) {
    const json::object reference{{"$ref", *target}};
    schema.erase("$ref");
    schema["anyOf"] = json::array{reference, null};
  }
  return schema;
}

}  // namespace provost::openapi
