// Reads a server's JSON, in which any member may be missing or of another type.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/json.h"

namespace provost {

// Null if there is none.
inline const json::value& member_at(const json::value& value, std::string_view key) {
  static const json::value absent;
  const json::value* found = value.is_object() ? value.get_object().if_contains(key) : nullptr;
  return found != nullptr ? *found : absent;
}

inline std::string text_at(const json::value& value, std::string_view key) {
  const json::string* text = member_at(value, key).if_string();
  return text != nullptr ? std::string(*text) : std::string();
}

inline std::span<const json::value> items_at(const json::value& value, std::string_view key) {
  const json::array* items = member_at(value, key).if_array();
  return items != nullptr ? std::span(items->data(), items->size())
                          : std::span<const json::value>();
}

}  // namespace provost
