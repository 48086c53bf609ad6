// Finds the named values in the body of a request: a form, in either encoding, or JSON. A body that
// a server could divide in another way has none.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/http/message.h"

namespace provost {

enum class BodyEncoding : std::uint8_t { form, multipart, json };

struct BodyFormat {
  BodyEncoding encoding = BodyEncoding::form;
  std::string boundary;
};

// Nothing for any other type, and for a body that is compressed.
std::optional<BodyFormat> body_format_of(const http::Fields& fields);

struct BodyField {
  std::string name;
  std::string value;
  std::string_view spelled;  // the value as the body has it, and points into that
};

// In order. Of JSON, the members at any depth that are strings. Returns false if it has passed
// over something, such as a file or what is malformed.
bool for_each_body_field(const BodyFormat& format, std::string_view body,
                         const std::function<void(const BodyField&)>& visit);

// What `spelled` is for this value. Throws `invalid` if such a body cannot carry it.
std::string spell_in_body(const BodyFormat& format, std::string_view value);

}  // namespace provost
