#include "execution/channels/browser/members.h"

#include <algorithm>

namespace provost::browser {

const json::value& member(const json::value& object, std::string_view name) {
  static const json::value absent;
  const json::value* found = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : absent;
}

std::string text_in(const json::value& object, std::string_view name) {
  const json::string* text = member(object, name).if_string();
  return text != nullptr ? std::string(text->data(), text->size()) : std::string();
}

double number_in(const json::value& object, std::string_view name) {
  const json::value& value = member(object, name);
  return value.is_number() ? value.to_number<double>() : 0;
}

std::int64_t integer_in(const json::value& object, std::string_view name) {
  return static_cast<std::int64_t>(std::clamp(number_in(object, name), -9e15, 9e15));
}

bool flag_in(const json::value& object, std::string_view name) {
  const bool* flag = member(object, name).if_bool();
  return flag != nullptr && *flag;
}

const json::array& list_in(const json::value& object, std::string_view name) {
  static const json::array absent;
  const json::array* list = member(object, name).if_array();
  return list != nullptr ? *list : absent;
}

}  // namespace provost::browser
