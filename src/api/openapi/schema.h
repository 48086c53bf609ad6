// JSON Schemas of described structs (see base/fields.h), for what base/codec.h reads and writes.
//
// The two differ. A request may leave out or null what is not required, and may hold no other key.
// A reply has every field, and a later version may add more.
#pragma once

#include <limits>
#include <map>
#include <span>
#include <string>
#include <typeinfo>
#include <utility>

#include "base/codec.h"

namespace provost::openapi {

class Schemas;

enum class Direction : std::uint8_t { request, reply };

// The base of a reply that has only its required fields for certain.
struct Sparse {};

// Gives a type's schema, or a reference to it.
using Shape = json::object (*)(Schemas&);

template <class Value>
json::object shape_of(Schemas& schemas);

// The fields of one struct.
class Properties {
 public:
  Properties(Schemas& schemas, std::string owner) : schemas_(schemas), owner_(std::move(owner)) {}

  template <class Value>
  void operator()(std::string_view name, const Value&) {
    add(name, shape_of<Value>, codec::Bytes<Value>, false);
  }
  template <class Value>
  void operator()(std::string_view name, const Value&, Required) {
    add(name, shape_of<Value>, codec::Bytes<Value>, true);
  }
  template <class Value>
  void add_unless_null(std::string_view name, const std::optional<Value>&) {
    properties_[name] = shape_of<Value>(schemas_);
  }

  void add_tag(std::string_view type);
  void make_sparse() { is_sparse_ = true; }
  json::object take_schema();

 private:
  void add(std::string_view name, Shape shape, bool has_exact_form, bool is_required);

  Schemas& schemas_;
  std::string owner_;
  json::object properties_;
  json::array required_;
  bool is_sparse_ = false;
};

// The schemas of the structs, variants and enums that were met, by the names of their types. Meet
// all requests first: a reply's type that is a request's too is then called RecordedNAME.
class Schemas {
 public:
  // `rules` has more keywords for requests, under TYPE, TYPE.FIELD, or .FIELD for any type.
  explicit Schemas(json::object rules = {}) : rules_(std::move(rules)) {}

  json::object of(Shape shape, Direction direction);
  Direction direction() const { return direction_; }

  // Calls `describe` the first time only, so a struct may hold its own kind.
  json::object refer_to_struct(const std::type_info& type, void (*describe)(Properties&));
  json::object refer_to_enum(const std::type_info& type, std::span<const std::string_view> names);
  // It is named by the last word of its first choice, as Action is by ExecAction.
  json::object refer_to_variant(const std::type_info& type, const std::type_info& first,
                                std::span<const std::string_view> tags,
                                std::initializer_list<Shape> choices);

  // Whether there was such a rule.
  bool apply_rule(const std::string& key, json::object& schema);
  // Throws if a rule was for nothing.
  json::object take_all();

 private:
  // The name in this direction, and whether its schema has yet to be made.
  std::pair<std::string, bool> claim(const std::type_info& type, const std::string& name);

  json::object rules_;
  json::object applied_;
  Direction direction_ = Direction::reply;
  std::map<std::pair<std::string, Direction>, const std::type_info*> types_;
  std::map<std::string, json::object> schemas_;
};

// These keep JSON out of the templates, which are compiled for some hundred types.
json::object plain_schema(std::string_view type, std::string_view format = {});
json::object integer_schema(const Schemas& schemas, bool is_signed, std::uint64_t most);
json::object list_schema(Schemas& schemas, Shape item);
json::object map_schema(Schemas& schemas, Shape item);
json::object either_schema(Schemas& schemas, std::initializer_list<Shape> shapes);
json::object or_null(json::object schema);

template <class First, class... Others>
json::object variant_schema(Schemas& schemas, const std::variant<First, Others...>* variant) {
  return schemas.refer_to_variant(typeid(variant), typeid(First),
                                  names(First::type, Others::type...),
                                  {shape_of<First>, shape_of<Others>...});
}

template <class Struct>
json::object struct_schema(Schemas& schemas) {
  return schemas.refer_to_struct(typeid(Struct), [](Properties& properties) {
    if constexpr (codec::Tagged<Struct>) {
      properties.add_tag(Struct::type);
    }
    if constexpr (std::is_base_of_v<Sparse, Struct>) {
      properties.make_sparse();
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
  } else if constexpr (std::is_same_v<Value, Duration>) {
    return integer_schema(schemas, false, codec::largest_integer);
  } else if constexpr (std::is_integral_v<Value>) {
    return integer_schema(schemas, std::is_signed_v<Value>, std::numeric_limits<Value>::max());
  } else if constexpr (std::is_same_v<Value, Time>) {
    return plain_schema("string", "date-time");
  } else if constexpr (std::is_same_v<Value, JsonText>) {
    return {};
  } else if constexpr (std::is_enum_v<Value>) {
    return schemas.refer_to_enum(typeid(Value), names_of(Value{}));
  } else if constexpr (codec::is_a<Value, std::optional>) {
    return or_null(shape_of<typename Value::value_type>(schemas));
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
