// Members of what Chromium sends. One that is absent or of another type reads as empty.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace provost::browser {

namespace json = boost::json;

const json::value& member(const json::value& object, std::string_view name);
std::string text_in(const json::value& object, std::string_view name);
double number_in(const json::value& object, std::string_view name);
std::int64_t integer_in(const json::value& object, std::string_view name);
bool flag_in(const json::value& object, std::string_view name);
const json::array& list_in(const json::value& object, std::string_view name);

}  // namespace provost::browser
