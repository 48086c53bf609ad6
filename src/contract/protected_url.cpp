#include "contract/protected_url.h"

#include "base/http/url.h"
#include "base/text.h"

namespace provost {

bool is_protected_url(std::string_view url) {
  const http::WebUrl parsed = http::parse_web_url(url);
  const std::string host = lower_case(parsed.address.host);
  return parsed.is_https || host == "localhost" || host == "127.0.0.1" || host == "::1";
}

}  // namespace provost
