// Lets an address be checked while it still holds placeholders.
#pragma once

#include <string>

namespace provost {

// With "1" for each {name}, which suits a host, a port and a path alike.
inline std::string sample_address(std::string text) {
  for (auto start = text.find('{'); start != std::string::npos; start = text.find('{', start)) {
    const auto end = text.find('}', start);
    if (end == std::string::npos) {
      break;
    }
    text.replace(start, end - start + 1, "1");
  }
  return text;
}

}  // namespace provost
