#include "execution/gateway/broker/reply.h"

#include <algorithm>
#include <utility>

namespace provost {

json::object members_of(const Fetched& reply) {
  try {
    json::value body = parse_json(reply.body, "the reply");
    return body.is_object() ? std::move(body.get_object()) : json::object();
  } catch (const Error&) {
    return {};
  }
}

ErrorKind kind_of_refusal(int status) {
  // Vault says 412 while a replica is behind.
  const bool may_pass = status >= 500 || status == 408 || status == 412 || status == 429;
  return may_pass ? ErrorKind::unavailable : ErrorKind::invalid;
}

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

}  // namespace provost
