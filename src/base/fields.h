// How a struct lists its JSON fields without depending on a JSON library. codec.h does the rest.
//
//   struct Mount {
//     std::string source;
//     bool writable = false;
//
//     static void describe(auto& self, auto& field) {
//       field("source", self.source, required);
//       field("writable", self.writable);
//     }
//     void validate() const;  // optional; throws `invalid`, and the reader adds the place
//   };
//
// A field may be a string, bool, number, Time, Duration (milliseconds), JsonText, named enum,
// described struct, or an optional, vector or string-keyed map of those. It may also be a variant
// of structs that each have `static constexpr std::string_view type`.
//
// A struct with a string member `reference` may be given as just that string, and is written so
// when the member is not empty.
#pragma once

#include <string>
#include <type_traits>

#include "base/enum_names.h"

namespace provost {

// A field that holds any JSON value, in its RFC 8785 form. Empty: absent.
struct JsonText {
  std::string text;

  bool empty() const { return text.empty(); }
  bool operator==(const JsonText&) const = default;
};

struct Required {};
inline constexpr Required required;

// For an optional whose key is never written with null.
template <class Optional>
void field_unless_null(auto& field, std::string_view name, Optional& value) {
  if constexpr (requires { field.add_unless_null(name, value); }) {
    field.add_unless_null(name, value);
  } else if (value || !std::is_const_v<Optional>) {
    field(name, value);
  }
}

}  // namespace provost
