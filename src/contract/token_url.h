// The address of an OAuth token endpoint.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "contract/network_rule.h"

namespace provost {

struct TokenUrl {
  bool is_https = false;
  Host host;
  std::uint16_t port = 0;
  std::string path;  // as it is sent, without the query

  // Throws `invalid`, without quoting the text: it might hold a password.
  static TokenUrl parse(std::string_view text);
};

}  // namespace provost
