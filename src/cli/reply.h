// The daemon's replies as typed values.
#pragma once

#include <string_view>

#include "cli/subcommand.h"
#include "cli/terminal.h"
#include "contract/json.h"

namespace provost::cli {

// Leniently, since the daemon may be of a later version.
template <class Value>
Value read_reply(std::string_view json_text) {
  return from_json_text<Value>(json_text, "the daemon's reply", Keys::lenient);
}

// With --json prints the reply itself, and otherwise what `format` makes of it. Returns the value.
template <class Value, class Format>
Value show_reply(const Arguments& arguments, std::string_view json_text, const Format& format) {
  auto value = read_reply<Value>(json_text);
  if (arguments.wants_json()) {
    print_reply(json_text);
  } else {
    print(format(value));
  }
  return value;
}

}  // namespace provost::cli
