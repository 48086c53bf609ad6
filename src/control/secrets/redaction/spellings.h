// The forms in which a secret's value commonly turns up in output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provost {

// Sorted, each once, and none shorter than `shortest_secret`. They are these forms of the value,
// and of the value without the whitespace around it:
// - as it is, and in hex;
// - in base64 and base64url: alone, with or without a final newline, on one line or wrapped at 64
//   or 76 columns; and as part of a longer input, if eight characters or more depend on it alone;
// - percent-encoded, and escaped for a JSON string, as the usual libraries do it;
// - with LF or CRLF line ends, also as the added, removed or unchanged lines of a unified diff.
std::vector<std::string> spellings_of(std::string_view value);

}  // namespace provost
