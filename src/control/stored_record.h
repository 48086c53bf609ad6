// How an object is kept in a `record` column: its JSON, with the version of that form.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/json.h"
#include "store/database.h"

namespace provost {

// Takes the JSON of an object that has members.
std::string write_record(std::string object);
// A record that cannot be read is the daemon's fault, never the caller's.
void read_record(std::string_view text, const std::function<void(const Node&)>& read);

template <class Object>
std::string to_record(const Object& object) {
  return write_record(to_json_text(object));
}

template <class Object>
Object from_record(std::string_view text) {
  Object object;
  read_record(text, [&](const Node& node) { object = from_node<Object>(node); });
  return object;
}

// Both take a query whose first column is a record.
template <class Object>
std::optional<Object> find_record(auto&& reader, std::string_view sql, Parameters parameters) {
  const std::optional<std::string> text = reader.find_text(sql, parameters);
  return text ? std::optional(from_record<Object>(*text)) : std::nullopt;
}

template <class Object, class ParameterList = Parameters>
std::vector<Object> list_records(auto&& reader, std::string_view sql,
                                 const ParameterList& parameters) {
  std::vector<Object> objects;
  reader.for_each(sql, parameters,
                  [&](const Row& row) { objects.push_back(from_record<Object>(row.text(0))); });
  return objects;
}

}  // namespace provost
