#include "control/capabilities/input_schema.h"

#include <algorithm>
#include <cmath>

#include <re2/re2.h>

#include "base/text.h"
#include "base/time.h"
#include "contract/validation.h"
#include "control/capabilities/placeholders.h"

namespace provost {
namespace {

constexpr auto type_names =
    names("object", "array", "string", "integer", "number", "boolean", "null");
constexpr auto limit_keywords = names("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
                                      "minLength", "maxLength", "minItems", "maxItems");

constexpr std::array<std::pair<std::string_view, const char*>, 3> patterns_of_formats{
    {{"uuid", "(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"},
     {"email", R"([^\s@]+@[^\s@]+)"},
     {"uri", R"([A-Za-z][A-Za-z0-9+.-]*:\S*)"}}};

std::vector<Node> items_or_itself(const Node& node) {
  return node.value().is_array() ? node.items() : std::vector{node};
}

json::value read_types(const Node& node) {
  json::array types;
  for (const Node& type : items_or_itself(node)) {
    // YAML reads the word null as no text.
    types.emplace_back(type.value().is_null() ? "null" : type_names.at(type.choice(type_names)));
  }
  return node.value().is_array() ? json::value(types) : types.front();
}

json::object read_schema(const Node& node);

json::value read_keyword(const std::string& keyword, const Node& node, bool is_for_text) {
  if (keyword == "type") {
    return read_types(node);
  }
  if (keyword == "properties") {
    json::object properties;
    for (const auto& [name, property] : node.members()) {
      properties[name] = read_schema(property);
    }
    return properties;
  }
  if (keyword == "items" || (keyword == "additionalProperties" && node.value().is_object())) {
    return read_schema(node);
  }
  if (keyword == "additionalProperties") {
    return node.boolean();
  }
  if (keyword == "required" || keyword == "enum") {
    json::array values;
    for (const Node& item : node.items()) {
      values.push_back(keyword == "required" || is_for_text ? json::value(item.text())
                                                            : item.typed_value());
    }
    return values;
  }
  if (std::ranges::count(limit_keywords, keyword) > 0) {
    return node.number();
  }
  if (keyword == "pattern" && !RE2(node.text(), RE2::Quiet).ok()) {
    node.refuse("this is no RE2 pattern");
  }
  if (keyword == "format") {
    node.choice(names("date", "date-time", "uuid", "email", "uri"));
  }
  const bool is_value = keyword == "default" || keyword == "const" || keyword == "examples";
  return is_value && (!is_for_text || keyword == "examples") ? node.typed_value()
                                                             : json::value(node.text());
}

json::object read_schema(const Node& node) {
  node.allow_only(names("type", "properties", "required", "additionalProperties", "items", "enum",
                        "const", "default", "pattern", "format", "minimum", "maximum",
                        "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength",
                        "minItems", "maxItems", "title", "description", "examples", "$schema"));
  const std::optional<Node> type = node.find("type");
  json::object schema;
  for (const auto& [keyword, value] : node.members()) {
    schema[keyword] = read_keyword(keyword, value, type && type->value() == "string");
  }
  return schema;
}

bool has_type(const json::value& value, std::string_view type) {
  if (type == "integer") {
    return value.is_number() && std::trunc(value.to_number<double>()) == value.to_number<double>();
  }
  return (type == "object" && value.is_object()) || (type == "array" && value.is_array()) ||
         (type == "string" && value.is_string()) || (type == "number" && value.is_number()) ||
         (type == "boolean" && value.is_bool()) || (type == "null" && value.is_null());
}

std::vector<std::string> texts_under(const json::object& schema, std::string_view keyword) {
  const json::value* given = schema.if_contains(keyword);
  std::vector<std::string> texts;
  if (given != nullptr) {
    for (const json::value& item :
         given->is_array() ? given->get_array() : json::array(1, *given)) {
      texts.emplace_back(item.as_string());
    }
  }
  return texts;
}

// Judges one value, and adds the defaults below it.
class ArgumentCheck {
 public:
  ArgumentCheck(const json::object& schema, json::value& value, std::string path)
      : schema_(schema), value_(value), path_(std::move(path)) {}

  void run() const {
    const std::vector<std::string> types = texts_under(schema_, "type");
    if (!types.empty() && std::ranges::none_of(types, [&](const std::string& type) {
          return has_type(value_, type);
        })) {
      refuse("must be of type " + join(types, " or "));
    }
    check_choices();
    if (value_.is_number()) {
      const auto number = value_.to_number<double>();
      check_limits(number, "minimum", "maximum", "");
      check_limit("exclusiveMinimum", "above", "", [&](double limit) { return number > limit; });
      check_limit("exclusiveMaximum", "below", "", [&](double limit) { return number < limit; });
    } else if (value_.is_string()) {
      check_text(value_.get_string());
    } else if (value_.is_array()) {
      check_items(value_.get_array());
    } else if (value_.is_object()) {
      check_members(value_.get_object());
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& complaint) const {
    refuse_input("the argument " + in_backticks(path_) + " " + complaint);
  }

  std::string path_to(std::string_view name) const {
    return (path_.empty() ? "" : path_ + ".").append(name);
  }

  void check_choices() const {
    const auto is_it = [&](const json::value& choice) {
      return canonical_json(choice) == canonical_json(value_);
    };
    if (const json::value* choices = schema_.if_contains("enum");
        choices != nullptr && std::ranges::none_of(choices->as_array(), is_it)) {
      refuse("must be one of " + abbreviate(canonical_json(*choices), 300));
    }
    if (const json::value* only = schema_.if_contains("const"); only != nullptr && !is_it(*only)) {
      refuse("must be " + abbreviate(canonical_json(*only), 300));
    }
  }

  void check_limit(std::string_view keyword, const std::string& relation, std::string_view unit,
                   const std::function<bool(double)>& holds) const {
    const json::value* limit = schema_.if_contains(keyword);
    if (limit != nullptr && !holds(limit->to_number<double>())) {
      refuse(((unit.empty() ? "must be " : "must have ") + relation + " " + canonical_json(*limit))
                 .append(unit));
    }
  }

  void check_limits(double size, std::string_view least, std::string_view most,
                    std::string_view unit) const {
    check_limit(least, "at least", unit, [&](double limit) { return size >= limit; });
    check_limit(most, "at most", unit, [&](double limit) { return size <= limit; });
  }

  void check_text(std::string_view text) const {
    const auto characters =
        std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
    check_limits(static_cast<double>(characters), "minLength", "maxLength", " characters");
    for (const std::string& pattern : texts_under(schema_, "pattern")) {
      if (!RE2::PartialMatch({text.data(), text.size()}, RE2(pattern, RE2::Quiet))) {
        refuse("must match " + in_backticks(pattern, 200));
      }
    }
    for (const std::string& format : texts_under(schema_, "format")) {
      if (format == "date" && !parse_time(std::string(text) + "T00:00:00Z")) {
        refuse("must be a date such as 2026-01-31");
      }
      if (format == "date-time" && !parse_time(text)) {
        refuse("must be a time in UTC such as 2026-01-31T09:30:00Z");
      }
      for (const auto& [name, pattern] : patterns_of_formats) {
        if (name == format && !RE2::FullMatch({text.data(), text.size()}, RE2(pattern))) {
          refuse("must have the format " + format);
        }
      }
    }
  }

  void check_items(json::array& items) const {
    check_limits(static_cast<double>(items.size()), "minItems", "maxItems", " items");
    const json::value* each = schema_.if_contains("items");
    for (std::size_t index = 0; each != nullptr && index < items.size(); ++index) {
      ArgumentCheck(each->as_object(), items[index], path_to(std::to_string(index))).run();
    }
  }

  void check_members(json::object& members) const {
    const json::value* given = schema_.if_contains("properties");
    const json::object none;
    const json::object& properties = given == nullptr ? none : given->as_object();
    const std::vector<std::string> needed = texts_under(schema_, "required");
    for (const auto& [name, property] : properties) {
      if (const json::value* usual = property.as_object().if_contains("default")) {
        members.emplace(name, *usual);
      }
    }
    const json::value* others = schema_.if_contains("additionalProperties");
    for (auto& member : members) {
      const json::value* own = properties.if_contains(member.key());
      own = own == nullptr ? others : own;
      if (own != nullptr && own->is_object()) {
        ArgumentCheck(own->get_object(), member.value(), path_to(member.key())).run();
      } else if (own == nullptr ? path_.empty() && std::ranges::count(
                                                       needed, std::string_view(member.key())) == 0
                                : *own == false) {
        refuse_unknown(member.key(), properties);
      }
    }
    for (const std::string& name : needed) {
      if (!members.contains(name)) {
        refuse_input("the argument " + in_backticks(path_to(name)) + " is required");
      }
    }
  }

  [[noreturn]] void refuse_unknown(std::string_view name, const json::object& properties) const {
    std::vector<std::string_view> known;
    for (const auto& property : properties) {
      known.emplace_back(property.key());
    }
    refuse_input("there is no argument " + in_backticks(path_to(name)) +
                 (known.empty() ? "" : "; the nearest is " + in_backticks(nearest(name, known))));
  }

  const json::object& schema_;
  json::value& value_;
  std::string path_;
};

json::value parsed_object(const JsonText& text) {
  return text.empty() ? json::object() : parse_json(text.text, "the arguments");
}

}  // namespace

JsonText read_input_schema(const Node& node) {
  const json::object schema = read_schema(node);
  if (const json::value* type = schema.if_contains("type"); type != nullptr && *type != "object") {
    node.refuse("the arguments are an object, so `type` must be `object`");
  }
  JsonText text{canonical_json(schema)};
  for (const std::string& name : argument_names(text)) {
    if (is_reserved_variable(name)) {
      node.refuse("Provost supplies {" + name + "} itself; give the argument another name");
    }
  }
  return text;
}

std::vector<std::string> argument_names(const JsonText& schema) {
  const json::value parsed = parsed_object(schema);
  std::vector<std::string> all = texts_under(parsed.as_object(), "required");
  if (const json::value* properties = parsed.as_object().if_contains("properties")) {
    for (const auto& property : properties->as_object()) {
      all.emplace_back(property.key());
    }
  }
  return all;
}

JsonText checked_arguments(const JsonText& schema, const JsonText& arguments) {
  const json::value rules = parsed_object(schema);
  json::value values = parsed_object(arguments);
  for (const auto& member : values.as_object()) {
    if (is_reserved_variable(member.key())) {
      refuse_input("Provost supplies " + in_backticks(member.key()) + " itself");
    }
  }
  ArgumentCheck(rules.as_object(), values, "").run();
  return {canonical_json(values)};
}

}  // namespace provost
