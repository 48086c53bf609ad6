// What both sides of an intercepted connection send, in either version of HTTP. The first byte
// holds switches. The rest is cut at each "~~" into pieces that client and server send in turn.

#include <cstdlib>

#include "execution/gateway/relay/scripted_guard.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace provost;
  // Above that, the parser that checks the result has limits of its own.
  if (size == 0 || size > 4096) {
    return 0;
  }
  const bool is_http2 = (data[0] & 1) != 0;
  ScriptedGuard guard;
  guard.patterns = (data[0] & 2) != 0 ? canary_patterns() : nullptr;
  guard.allows_others = (data[0] & 4) != 0;
  const std::unique_ptr<Relay> relay = is_http2 ? make_http2_relay(guard) : make_http1_relay(guard);

  std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1);
  for (bool is_client = true; !rest.empty(); is_client = !is_client) {
    const std::string piece(rest.substr(0, rest.find("~~")));
    rest.remove_prefix(std::min(rest.size(), piece.size() + 2));
    is_client ? relay->from_client(piece) : relay->from_server(piece);
  }
  relay->server_ended();
  relay->client_ended();

  bool holds = relay->is_done_with_client && relay->is_done_with_server;
  // In a binary framing, a byte of the frame can pass for a part of the secret.
  if (!is_http2 && relay->to_client.find(" 101 ") == std::string::npos) {
    holds = holds && holds_only_admitted(relay->to_server, guard.admitted) &&
            (!guard.patterns || relay->to_client.find(canary) == std::string::npos);
  }
  if (!holds) {
    std::abort();
  }
  return 0;
}
