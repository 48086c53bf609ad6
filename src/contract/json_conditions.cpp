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

bool is_same_json(const json::value& left, const json::value& right) {
  // The canonical form would round integers that a double cannot hold.
  if (left.is_int64() && right.is_int64()) {
    return left == right;
  }
  return canonical_json(left) == canonical_json(right);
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
  }
}

std::optional<std::string> find_unmet(const JsonConditions& conditions, std::string_view document) {
  const json::value root = read_document(document);
  for (const auto& [pointer, condition] : conditions) {
    const json::value* found = value_at(root, pointer);
    if (!meets(read_document(condition.text), found)) {
      return (pointer.empty() ? "the reply" : printable(pointer))
          .append(" is ")
          .append(found == nullptr ? "absent" : abbreviate(canonical_json(*found), 120))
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
  return found->is_double() ? canonical_json(*found) : json::serialize(*found);
}

JsonText as_json(std::string_view document) {
  return {canonical_json(read_document(document))};
}

}  // namespace provost
