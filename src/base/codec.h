// Converts described structs (see fields.h) to and from JSON.
//
// JSON cannot hold bytes that are not UTF-8. A string field, or a list of strings, that has such
// bytes is written twice: readably under its own name, and exactly under NAME_base64. Either form
// is accepted as input.
#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <type_traits>
#include <variant>

#include "base/document.h"
#include "base/error.h"
#include "base/fields.h"
#include "base/time.h"

namespace provost {

enum class Emit : std::uint8_t {
  all,
  // Leaves out fields that are absent, empty, false or zero, so that a hash over the result stays
  // the same when a later version adds fields.
  set_only,
};

template <class Value>
json::value to_json(const Value& value, Emit emit = Emit::all);
template <class Value>
Value from_node(const Node& node);

template <class Value>
std::string to_json_text(const Value& value, Emit emit = Emit::all) {
  return json::serialize(to_json(value, emit));
}

template <class Value>
Value from_json_text(std::string_view text, std::string source, Keys keys = Keys::lenient) {
  const Document document = json_document(text, std::move(source), keys);
  return from_node<Value>(Node(document));
}

namespace codec {

template <class Value, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class Value>
concept Bytes =
    std::is_same_v<Value, std::string> || std::is_same_v<Value, std::optional<std::string>> ||
    std::is_same_v<Value, std::vector<std::string>>;

// Integers beyond this are not exact in a double, which is what most JSON readers use.
inline constexpr std::int64_t largest_integer = (std::int64_t{1} << 53) - 1;

json::value write_text(const std::string& bytes);
bool is_unset(const json::value& value);
Time read_time(const Node& node);

// Null when the value is UTF-8 and needs no exact form.
json::value write_exact(const std::string& bytes);
json::value write_exact(const std::optional<std::string>& bytes);
json::value write_exact(const std::vector<std::string>& list);
void read_exact(const Node& node, std::string& bytes);
void read_exact(const Node& node, std::optional<std::string>& bytes);
void read_exact(const Node& node, std::vector<std::string>& list);

class FieldWriter {
 public:
  FieldWriter(json::object& object, Emit emit) : object_(object), emit_(emit) {}

  template <class Value>
  void operator()(std::string_view name, const Value& value) {
    if constexpr (is_a<Value, std::optional>) {
      put(name, value, emit_ == Emit::all || value.has_value());
    } else if constexpr (std::is_enum_v<Value>) {
      put(name, value, emit_ == Emit::all || value != Value{});
    } else {
      put(name, value, emit_ == Emit::all);
    }
  }

  template <class Value>
  void operator()(std::string_view name, const Value& value, Required) {
    put(name, value, true);
  }

 private:
  template <class Value>
  void put(std::string_view name, const Value& value, bool even_if_unset) {
    json::value written = to_json(value, emit_);
    if (!even_if_unset && (std::is_enum_v<Value> || is_unset(written))) {
      return;
    }
    object_[name] = std::move(written);
    if constexpr (Bytes<Value>) {
      if (json::value exact = write_exact(value); !exact.is_null()) {
        object_[std::string(name) + "_base64"] = std::move(exact);
      }
    }
  }

  json::object& object_;
  Emit emit_;
};

class FieldReader {
 public:
  explicit FieldReader(const Node& node) : node_(node) {}

  // Whether the field was there.
  template <class Value>
  bool operator()(std::string_view name, Value& value) {
    if constexpr (Bytes<Value>) {
      if (const std::optional<Node> exact = node_.find(std::string(name) + "_base64")) {
        read_exact(*exact, value);
        return true;
      }
    }
    const std::optional<Node> found = node_.find(name);
    if (found) {
      value = from_node<Value>(*found);
    }
    return found.has_value();
  }

  template <class Value>
  void operator()(std::string_view name, Value& value, Required) {
    if (!(*this)(name, value)) {
      node_.refuse("`" + std::string(name) + "` is required");
    }
  }

 private:
  const Node& node_;
};

class FieldNames {
 public:
  template <class Value>
  void operator()(std::string_view name, const Value&, Required = {}) {
    add(name, Bytes<Value>);
  }

  void add(std::string_view name, bool has_exact_form);
  void refuse_others(const Node& node) const;

 private:
  std::vector<std::string> names_;
};

template <class Struct>
concept Tagged = std::is_convertible_v<decltype(Struct::type), std::string_view> &&
                 !std::is_member_pointer_v<decltype(&Struct::type)>;

template <class Struct>
json::value write_struct(const Struct& value, Emit emit) {
  if constexpr (requires { value.reference; }) {
    if (!value.reference.empty()) {
      return write_text(value.reference);
    }
  }
  // Room for about all its fields, since growing would move each of them several times.
  json::object object(emit == Emit::all ? std::min<std::size_t>(2 + (sizeof(Struct) / 24), 64) : 0);
  if constexpr (Tagged<Struct>) {
    object["type"] = Struct::type;
  }
  FieldWriter writer(object, emit);
  Struct::describe(value, writer);
  return object;
}

template <class Struct>
Struct read_struct(const Node& node) {
  Struct value{};
  if constexpr (requires { value.reference; }) {
    if (node.value().is_string()) {
      value.reference = node.text();
      if (value.reference.empty()) {
        node.refuse("expected an object, or an id or name that is not empty");
      }
      return value;
    }
  }
  if (node.is_strict()) {
    FieldNames known;
    if constexpr (Tagged<Struct>) {
      known.add("type", false);
    }
    Struct::describe(value, known);
    known.refuse_others(node);
  }
  FieldReader reader(node);
  Struct::describe(value, reader);
  if constexpr (requires { value.validate(); }) {
    try {
      // A stored record was valid by the rules of the version that accepted it.
      if (node.is_strict()) {
        value.validate();
      }
    } catch (const Error& error) {
      node.refuse(error.what());
    }
  }
  return value;
}

template <class... Structs>
void read_variant(const Node& node, std::variant<Structs...>& value) {
  const std::optional<Node> type = node.find("type");
  if (!type) {
    node.refuse("`type` is required");
  }
  const std::size_t chosen = type->choice(names(Structs::type...));
  std::size_t index = 0;
  ((index++ == chosen ? void(value = read_struct<Structs>(node)) : void()), ...);
}

}  // namespace codec

template <class Value>
json::value to_json(const Value& value, Emit emit) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return codec::write_text(value);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else if constexpr (std::is_same_v<Value, Time>) {
    return json::string(format_time(value));
  } else if constexpr (std::is_same_v<Value, Duration>) {
    return value.count();
  } else if constexpr (std::is_same_v<Value, JsonText>) {
    return value.empty() ? json::value() : parse_json(value.text, "a JSON field");
  } else if constexpr (std::is_enum_v<Value>) {
    return json::string(name_of(value));
  } else if constexpr (codec::is_a<Value, std::optional>) {
    return value ? to_json(*value, emit) : nullptr;
  } else if constexpr (codec::is_a<Value, std::vector>) {
    json::array items;
    for (const auto& item : value) {
      items.push_back(to_json(item, emit));
    }
    return items;
  } else if constexpr (codec::is_a<Value, std::map>) {
    json::object members;
    for (const auto& [key, item] : value) {
      members[codec::write_text(key).get_string()] = to_json(item, emit);
    }
    return members;
  } else if constexpr (codec::is_a<Value, std::variant>) {
    return std::visit([&](const auto& chosen) { return to_json(chosen, emit); }, value);
  } else {
    return codec::write_struct(value, emit);
  }
}

template <class Value>
Value from_node(const Node& node) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return node.text();
  } else if constexpr (std::is_same_v<Value, bool>) {
    return node.boolean();
  } else if constexpr (std::is_floating_point_v<Value>) {
    return node.number();
  } else if constexpr (std::is_integral_v<Value>) {
    constexpr std::int64_t most =
        std::min<std::uint64_t>(std::numeric_limits<Value>::max(), codec::largest_integer);
    return static_cast<Value>(node.integer(std::is_signed_v<Value> ? -most : 0, most));
  } else if constexpr (std::is_same_v<Value, Time>) {
    return codec::read_time(node);
  } else if constexpr (std::is_same_v<Value, Duration>) {
    return Duration(node.integer(0, codec::largest_integer));
  } else if constexpr (std::is_same_v<Value, JsonText>) {
    return {canonical_json(node.typed_value())};
  } else if constexpr (std::is_enum_v<Value>) {
    return static_cast<Value>(node.choice(names_of(Value{})));
  } else if constexpr (codec::is_a<Value, std::optional>) {
    return node.value().is_null() ? Value() : Value(from_node<typename Value::value_type>(node));
  } else if constexpr (codec::is_a<Value, std::vector>) {
    Value items;
    for (const Node& item : node.items()) {
      items.push_back(from_node<typename Value::value_type>(item));
    }
    return items;
  } else if constexpr (codec::is_a<Value, std::map>) {
    Value members;
    for (const auto& [key, item] : node.members()) {
      members.emplace(key, from_node<typename Value::mapped_type>(item));
    }
    return members;
  } else if constexpr (codec::is_a<Value, std::variant>) {
    Value chosen;
    codec::read_variant(node, chosen);
    return chosen;
  } else {
    return codec::read_struct<Value>(node);
  }
}

}  // namespace provost
