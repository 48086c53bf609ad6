#include "execution/gateway/relay/cookie_closing.h"

#include <algorithm>

#include "base/text.h"
#include "contract/screen_protocol.h"

namespace provost {
namespace {

// Chromium reads no further than this, the cookie's own name and value included.
constexpr std::size_t most_cookie_parts = 16;

bool has_http_only(std::string_view line) {
  std::vector<std::string> parts = split(line, ';');
  parts.resize(std::clamp<std::size_t>(parts.size(), 1, most_cookie_parts));
  return std::any_of(parts.begin() + 1, parts.end(), [](const std::string& attribute) {
    const std::size_t start = std::min(attribute.find_first_not_of(" \t"), attribute.size());
    const std::size_t end = attribute.find_last_not_of(" \t") + 1;
    return http::equal_ignoring_case(attribute.substr(start, end - start), "HttpOnly");
  });
}

}  // namespace

void close_cookies(http::Fields& reply) {
  for (http::Field& field : reply) {
    if (http::equal_ignoring_case(field.name, "Set-Cookie") && !has_http_only(field.value)) {
      // As the first attribute, so that no other can hide it.
      field.value.insert(std::min(field.value.find(';'), field.value.size()),
                         "; " + std::string(closing_attribute));
    }
  }
}

}  // namespace provost
