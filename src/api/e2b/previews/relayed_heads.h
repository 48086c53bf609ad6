// The heads of a preview's request and reply, as they are passed on.
#pragma once

#include <optional>
#include <string>

#include "base/http/message.h"

namespace provost::e2b {

bool asks_for_upgrade(const http::Head& request);
// Whether its body is passed on in chunks.
bool is_chunked(const http::Head& request);

// Without any field that holds one of Provost's credentials.
std::string head_for_sandbox(const http::Head& request,
                             const std::optional<std::string>& masked_host);

struct ReplyFraming {
  bool is_chunked = false;
  bool keeps_connection = false;
};
std::string head_for_visitor(const http::Head& reply, ReplyFraming framing);

}  // namespace provost::e2b
