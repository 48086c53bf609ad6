// URLs, request targets and network addresses. Every parser here throws `invalid`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/message.h"

namespace provost::http {

// A request target, with percent-encoding undone.
struct Target {
  std::vector<std::string> segments;
  Fields query;
};
Target parse_target(std::string_view target);

struct HostPort {
  std::string host;  // an IPv6 address has no brackets
  std::uint16_t port = 0;

  // As in "127.0.0.1:7420" or "[::1]:7420".
  std::string text() const;
};
HostPort parse_host_port(std::string_view text);

struct ServerUrl {
  HostPort address;
  std::string path_prefix;  // empty, or as in "/provost"
  bool is_https = false;
};
ServerUrl parse_server_url(std::string_view text);

struct WebUrl {
  bool is_https = false;
  HostPort address;
  std::string user_info;  // as in "user:password", decoded
  std::string target;     // the path and the query, as they are sent
};
// Takes http:// and https://. Its errors do not quote the text, which may hold a password.
WebUrl parse_web_url(std::string_view text);

// For one path segment, query key or query value.
std::string percent_encode(std::string_view bytes);

// `path`, and the query if it has any members.
std::string with_query(std::string path, const Fields& query);

}  // namespace provost::http
