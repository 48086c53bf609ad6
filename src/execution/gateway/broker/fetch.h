// An HTTP request that the daemon makes for itself, to get a credential.
#pragma once

#include <functional>
#include <string>

#include "base/http/message.h"

namespace provost {

struct FetchRequest {
  std::string method;
  std::string url;      // http or https
  http::Fields fields;  // all but Host and Content-Length
  std::string body;
  // The URL is from config.yaml, so it may be private or protected.
  bool is_operators = false;
};

struct Fetched {
  int status = 0;
  std::string body;  // at most 1 MiB
};

// Follows no redirect. Throws `unavailable` if no reply came.
using Fetch = std::function<Fetched(const FetchRequest&)>;

}  // namespace provost
