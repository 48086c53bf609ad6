// JSON Schemas of described structs (see base/fields.h), for what base/codec.h reads and writes.
#pragma once

#include <map>
#include <span>
#include <string>
#include <typeinfo>

#include "base/codec.h"

namespace provost::openapi {

class Schemas;

// Gives a type's schema, or a reference to it.
using Shape = json::object (*)(Schemas&);

template <class Value>
json::object shape_of(Schemas& schemas);

// The fields of one struct.
class Properties {
 public:
  explicit Properties(Schemas& schemas) : schemas_(schemas) {}

  template <class Value>
  void operator()(std::string_view name, const Value&) {
    add(name, shape_of<Value>, codec::Bytes<Value>, false);
  }
  template <class Value>
  void operator()(std::string_view name, const Value&, Required) {
    add(name, shape_of<Value>, codec::Bytes<Value>, true);
  }

  void add_tag(std::string_view type);
  json::object take_schema();

 private:
  void add(std::string_view name, Shape shape, bool has_exact_form, bool is_required);

  Schemas& schemas_;
  json::object properties_;
  json::array required_;
  bool has_exact_forms_ = false;
};

// The schemas of the structs that were met, by the names of their types.
class Schemas {
 public:
  // Calls `describe` the first time only, so a struct may hold its own kind.
  json::object refer_to(const std::type_info& type, void (*describe)(Properties&));
  json::object take_all();

 private:
  std::map<std::string, const std::type_info*> types_;
  std::map<std::string, json::object> schemas_;
};

// These keep JSON out of the templates, which are compiled for some hundred types.
json::object plain_schema(std::string_view type, std::string_view format = {});
json::object unsigned_schema();
json::object choice_schema(std::span<const std::string_view> names);
json::object list_schema(Schemas& schemas, Shape item);
json::object map_schema(Schemas& schemas, Shape item);
json::object either_schema(Schemas& schemas, std::initializer_list<Shape> shapes);
json::object null_schema(Schemas& schemas);

template <class... Structs>
json::object variant_schema(Schemas& schemas, const std::variant<Structs...>* /*type*/) {
  return either_schema(schemas, {shape_of<Structs>...});
}

template <class Struct>
json::object struct_schema(Schemas& schemas) {
  return schemas.refer_to(typeid(Struct), [](Properties& properties) {
    if constexpr (codec::Tagged<Struct>) {
      properties.add_tag(Struct::type);
    }
    Struct blank{};
    Struct::describe(blank, properties);
  });
}

template <class Value>
json::object shape_of([[maybe_unused]] Schemas& schemas) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return plain_schema("string");
  } else if constexpr (std::is_same_v<Value, bool>) {
    return plain_schema("boolean");
  } else if constexpr (std::is_floating_point_v<Value>) {
    return plain_schema("number");
  } else if constexpr (std::is_unsigned_v<Value> || std::is_same_v<Value, Duration>) {
    return unsigned_schema();
  } else if constexpr (std::is_integral_v<Value>) {
    return plain_schema("integer");
  } else if constexpr (std::is_same_v<Value, Time>) {
    return plain_schema("string", "date-time");
  } else if constexpr (std::is_same_v<Value, JsonText>) {
    return {};
  } else if constexpr (std::is_enum_v<Value>) {
    return choice_schema(names_of(Value{}));
  } else if constexpr (codec::is_a<Value, std::optional>) {
    return either_schema(schemas, {shape_of<typename Value::value_type>, null_schema});
  } else if constexpr (codec::is_a<Value, std::vector>) {
    return list_schema(schemas, shape_of<typename Value::value_type>);
  } else if constexpr (codec::is_a<Value, std::map>) {
    return map_schema(schemas, shape_of<typename Value::mapped_type>);
  } else if constexpr (codec::is_a<Value, std::variant>) {
    return variant_schema(schemas, static_cast<const Value*>(nullptr));
  } else if constexpr (requires(Value value) { value.reference; }) {
    return either_schema(schemas, {struct_schema<Value>, shape_of<std::string>});
  } else {
    return struct_schema<Value>(schemas);
  }
}

}  // namespace provost::openapi
