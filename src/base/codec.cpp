#include "base/codec.h"

#include "base/encoding.h"
#include "base/text.h"

namespace provost::codec {

json::value write_text(const std::string& bytes) {
  return is_utf8(bytes) ? json::string(bytes) : json::string(to_utf8(bytes));
}

bool is_unset(const json::value& value) {
  switch (value.kind()) {
    case json::kind::null:
      return true;
    case json::kind::bool_:
      return !value.get_bool();
    case json::kind::string:
      return value.get_string().empty();
    case json::kind::array:
      return value.get_array().empty();
    case json::kind::object:
      return value.get_object().empty();
    default:
      return value.to_number<double>() == 0;
  }
}

Time read_time(const Node& node) {
  const std::optional<Time> time = parse_time(node.text());
  if (!time) {
    node.refuse("expected a time such as 2026-01-31T09:30:00Z");
  }
  return *time;
}

json::value write_exact(const std::string& bytes) {
  return is_utf8(bytes) ? json::value() : json::string(to_base64(bytes));
}

json::value write_exact(const std::optional<std::string>& bytes) {
  return bytes ? write_exact(*bytes) : json::value();
}

json::value write_exact(const std::vector<std::string>& list) {
  if (std::ranges::all_of(list, is_utf8)) {
    return nullptr;
  }
  json::array items;
  for (const std::string& bytes : list) {
    items.emplace_back(to_base64(bytes));
  }
  return items;
}

void read_exact(const Node& node, std::string& bytes) {
  std::optional<std::string> decoded = from_base64(node.text());
  if (!decoded) {
    node.refuse("expected base64 with padding");
  }
  bytes = std::move(*decoded);
}

void read_exact(const Node& node, std::optional<std::string>& bytes) {
  read_exact(node, bytes.emplace());
}

void read_exact(const Node& node, std::vector<std::string>& list) {
  list.clear();
  for (const Node& item : node.items()) {
    read_exact(item, list.emplace_back());
  }
}

void FieldNames::add(std::string_view name, bool has_exact_form) {
  names_.emplace_back(name);
  if (has_exact_form) {
    names_.push_back(std::string(name) + "_base64");
  }
}

void FieldNames::refuse_others(const Node& node) const {
  node.allow_only(std::vector<std::string_view>(names_.begin(), names_.end()));
}

}  // namespace provost::codec
