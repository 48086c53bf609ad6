#include "contract/token_url.h"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "contract/validation.h"

namespace provost {

TokenUrl TokenUrl::parse(std::string_view text) {
  namespace urls = boost::urls;
  constexpr std::size_t longest_url = 2048;
  const auto url = urls::parse_uri(text);
  if (!url || text.size() > longest_url ||
      (url->scheme_id() != urls::scheme::https && url->scheme_id() != urls::scheme::http)) {
    refuse_input("the token URL must be like https://login.test/oauth/token, in at most " +
                 std::to_string(longest_url) + " bytes");
  }
  if (url->has_userinfo() || url->has_fragment()) {
    refuse_input("the token URL must have no user name, password or fragment");
  }
  const bool is_https = url->scheme_id() == urls::scheme::https;
  const std::uint16_t usual_port = is_https ? 443 : 80;
  const std::uint16_t port = url->has_port() ? url->port_number() : usual_port;
  const std::optional<Host> host = Host::parse(std::string(url->encoded_host()));
  if (!host || port == 0) {
    refuse_input("the token URL needs a name or an address, and a port from 1 to 65535");
  }
  const std::string path(url->encoded_path());
  return {is_https, *host, port, path.empty() ? "/" : path};
}

}  // namespace provost
