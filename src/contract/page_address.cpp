#include "contract/page_address.h"

#include <algorithm>

#include "base/enum_names.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {

void validate_page_address(std::string_view url, std::string_view what) {
  validate_text(url, mebibyte, what);
  const std::string start = lower_case(url.substr(0, 12));
  const auto schemes = names("http://", "https://", "data:", "file://");
  const auto is_its_scheme = [&](std::string_view scheme) { return start.starts_with(scheme); };
  if (!is_utf8(url) || (start != "about:blank" && std::ranges::none_of(schemes, is_its_scheme))) {
    refuse_input(std::string(what) +
                 " must start with http://, https://, data: or file://, or be about:blank");
  }
}

std::string canonical_origin(std::string_view text) {
  const std::string lower = lower_case(text);
  const bool is_web = lower.starts_with("http://") || lower.starts_with("https://");
  const http::WebUrl url = is_web ? http::parse_web_url(lower) : http::WebUrl();
  if (!is_web || !url.user_info.empty() || url.target.size() > 1) {
    refuse_input("`origin` must be a scheme and a host with no path, as in https://shop.test");
  }
  std::string address = url.address.text();
  if (url.address.port == (url.is_https ? 443 : 80)) {
    address.erase(address.rfind(':'));
  }
  return (url.is_https ? "https://" : "http://") + address;
}

}  // namespace provost
