// A GET that the daemon sends as a command of an environment would: through its session, under its
// rules, and with its placeholders.
#pragma once

#include <optional>
#include <string>

#include "base/http/url.h"
#include "contract/egress.h"

namespace provost {

struct OwnRequest {
  http::WebUrl url;
  http::Fields fields;                 // all but Host
  std::optional<NetworkSetUp> set_up;  // holds the roots that the environment trusts
};

struct OwnReply {
  http::Head head;
  std::string body;  // no more than its first MiB
};

// Follows no redirect. Throws if no reply came within ten seconds.
OwnReply get_through(Egress& egress, const OwnRequest& request);

}  // namespace provost
