#include "control/packages/loose_json.h"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include "base/error.h"
#include "base/text.h"

namespace provost::loose {

json::value parse(std::string_view text, std::string_view source) {
  json::parse_options options;
  options.max_depth = 128;
  options.allow_invalid_utf8 = true;
  boost::system::error_code error;
  json::value value = json::parse(without_bom(text), error,
                                  json::make_shared_resource<json::monotonic_resource>(), options);
  if (error) {
    throw Error(ErrorKind::invalid, std::string(source) + " is not JSON: " + error.message());
  }
  return value;
}

const json::value& member(const json::value& value, std::string_view key) {
  static const json::value none;
  const json::value* found = value.is_object() ? value.get_object().if_contains(key) : nullptr;
  return found == nullptr ? none : *found;
}

std::string text(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : "";
}

std::string text(const json::value& value, std::string_view key) {
  return text(member(value, key));
}

const json::array& items(const json::value& value, std::string_view key) {
  static const json::array none;
  const json::array* found = member(value, key).if_array();
  return found == nullptr ? none : *found;
}

}  // namespace provost::loose
