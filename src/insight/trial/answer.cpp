#include "insight/trial/answer.h"

namespace provost::trial {

const json::value& Answer::below(std::string_view pointer) const {
  static const json::value nothing;
  boost::system::error_code failure;
  const json::value* found = value_.find_pointer(pointer, failure);
  return found == nullptr ? nothing : *found;
}

Answer Answer::at(std::string_view pointer) const {
  return Answer(below(pointer));
}

std::string Answer::text(std::string_view pointer) const {
  const json::string* found = below(pointer).if_string();
  return found == nullptr ? std::string() : std::string(*found);
}

std::optional<double> Answer::number(std::string_view pointer) const {
  const json::value& found = below(pointer);
  return found.is_number() ? std::optional(found.to_number<double>()) : std::nullopt;
}

bool Answer::is_true(std::string_view pointer) const {
  return below(pointer) == true;
}

std::vector<Answer> Answer::items(std::string_view pointer) const {
  std::vector<Answer> all;
  if (const json::array* found = below(pointer).if_array()) {
    for (const json::value& item : *found) {
      all.emplace_back(item);
    }
  }
  return all;
}

std::optional<Answer> Answer::find(std::string_view pointer, std::string_view key,
                                   std::string_view wanted) const {
  for (Answer& item : items(pointer)) {
    if (item.text(key) == wanted) {
      return std::move(item);
    }
  }
  return std::nullopt;
}

bool Answer::mentions(std::string_view wanted) const {
  return json::serialize(value_).find(wanted) != std::string::npos;
}

}  // namespace provost::trial
