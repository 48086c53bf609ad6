#include "contract/json_conditions.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr auto comparisons = names("equals", "at_least", "at_most", "not", "exists");

json::value read_document(std::string_view text) {
  try {
    return parse_json(text, "the reply");
  } catch (const Error&) {
    return json::string(to_utf8(trim(text)));
  }
}

const json::value* value_at(const json::value& document, const std::string& pointer) {
  json::error_code absent;
  return document.find_pointer(pointer, absent);
}

bool is_comparison(const json::value& condition) {
  return condition.is_object() && !condition.get_object().empty() &&
         std::ranges::all_of(condition.get_object(), [](const auto& member) {
           return std::ranges::count(comparisons, std::string_view(member.key())) > 0;
         });
}

// Databases and Prometheus give some numbers as text.
std::optional<double> number_in(const json::value* value) {
  if (value != nullptr && value->is_string()) {
    return parse_number<double>(std::string_view(value->get_string()));
  }
  return value != nullptr && value->is_number() ? std::optional(value->to_number<double>())
                                                : std::nullopt;
}

// A number is the same as its text, since ids and a database's decimals come as either.
bool is_same_json(const json::value& left, const json::value& right) {
  if (left.is_string() && right.is_number()) {
    return left.get_string() == exact_json(right);
  }
  return left.is_number() && right.is_string() ? is_same_json(right, left)
                                               : exact_json(left) == exact_json(right);
}

// That a member is absent says something only if what should hold it is there.
bool has_parent(const json::value& document, const std::string& pointer) {
  const json::value* parent = value_at(document, pointer.substr(0, pointer.rfind('/')));
  return pointer.empty() || (parent != nullptr && parent->is_structured());
}

void validate_comparison(const json::value& condition) {
  if (!condition.is_object()) {
    return;
  }
  for (const auto& [key, bound] : condition.get_object()) {
    const std::string_view name = key;
    if (std::ranges::count(comparisons, name) == 0) {
      refuse_input(in_backticks(name) + " is no comparison; the nearest is " +
                   in_backticks(nearest(name, comparisons)) +
                   ", and a whole object is compared by {equals: {...}}");
    }
    const bool is_placeholder = bound.is_string() && bound.get_string().starts_with('{');
    if (name == "exists" ? !bound.is_bool()
                         : name.starts_with("at_") && !number_in(&bound) && !is_placeholder) {
      refuse_input(in_backticks(name) + " takes " +
                   (name == "exists" ? "true or false" : "a number"));
    }
  }
}

bool compares(std::string_view comparison, const json::value& bound, const json::value* found) {
  if (comparison == "exists") {
    return (found != nullptr && !found->is_null()) == (bound == true);
  }
  if (comparison == "not" || comparison == "equals") {
    return found != nullptr && is_same_json(*found, bound) == (comparison == "equals");
  }
  const std::optional<double> number = number_in(found);
  const std::optional<double> limit = number_in(&bound);
  return number && limit && (comparison == "at_least" ? *number >= *limit : *number <= *limit);
}

bool meets(const json::value& condition, const json::value* found) {
  if (!is_comparison(condition)) {
    return found != nullptr && is_same_json(*found, condition);
  }
  return std::ranges::all_of(condition.get_object(), [&](const auto& member) {
    return compares(member.key(), member.value(), found);
  });
}

}  // namespace

void validate_pointer(std::string_view pointer) {
  if (!pointer.empty() && !pointer.starts_with('/')) {
    refuse_input(in_backticks(pointer) + " is no JSON Pointer; one starts with a slash, as in /id");
  }
  validate_text(pointer, 1024, "the pointer");
}

void validate_conditions(const JsonConditions& conditions) {
  validate_count(conditions.size(), 64, "conditions");
  for (const auto& [pointer, condition] : conditions) {
    validate_pointer(pointer);
    validate_comparison(read_document(condition.text));
  }
}

std::optional<std::string> find_unmet(const JsonConditions& conditions, std::string_view document) {
  const json::value root = read_document(document);
  for (const auto& [pointer, condition] : conditions) {
    const json::value* found = value_at(root, pointer);
    if (!has_parent(root, pointer)) {
      return root.is_structured()
                 ? printable(pointer.substr(0, pointer.rfind('/'))) + " is no object or array"
                 : "the reply is no JSON object or array";
    }
    if (!meets(read_document(condition.text), found)) {
      return (pointer.empty() ? "the reply" : printable(pointer))
          .append(" is ")
          .append(found == nullptr ? "absent" : abbreviate(exact_json(*found), 120))
          .append(", where ")
          .append(abbreviate(condition.text, 120))
          .append(" is expected");
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_scalar(std::string_view document, const std::string& pointer) {
  const json::value root = read_document(document);
  const json::value* found = value_at(root, pointer);
  if (found != nullptr && found->is_string() && !found->get_string().empty()) {
    return std::string(found->get_string());
  }
  if (found == nullptr || !found->is_number()) {
    return std::nullopt;
  }
  return exact_json(*found);
}

JsonText as_json(std::string_view document) {
  return {exact_json(read_document(document))};
}

}  // namespace provost
