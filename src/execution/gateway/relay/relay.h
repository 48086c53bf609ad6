// A relay turns what one side of a connection sent into what the other side gets. It does no I/O:
// the caller feeds it, and sends what it leaves in the outboxes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/http/message.h"
#include "control/secrets/redaction/secret_patterns.h"

namespace provost {

// The client is in the sandbox. Neither side is trusted. A method that throws ends the connection.
class Relay {
 public:
  virtual ~Relay() = default;

  // The caller stops feeding a side while an outbox is full, and feeds at most 256 KiB at a time.
  virtual void from_client(std::string_view bytes) = 0;
  virtual void from_server(std::string_view bytes) = 0;
  // That side will send no more. It may still be reading.
  virtual void client_ended() = 0;
  virtual void server_ended() = 0;

  // False while more from the client could only pile up, as behind a request to upgrade.
  virtual bool wants_client_bytes() const { return true; }

  // What it holds besides the outboxes, where that can be much.
  virtual std::size_t held_bytes() const { return 0; }

  // The caller removes from the front what it has sent.
  std::string to_client;
  std::string to_server;
  // Nothing more will be added to that outbox. When both are set and sent, the connection ends.
  bool is_done_with_client = false;
  bool is_done_with_server = false;
  // With is_done_with_client: what the client got is cut short; it must see an error, not an end.
  bool is_broken = false;
  // Optional. Sends what it can of `to_client` at once, for a relay that is about to block.
  std::function<void()> hurry_to_client;
};

struct HttpRequest {
  std::string method;
  std::string target;                    // as sent; in HTTP/2, :path
  std::optional<std::string> authority;  // HTTP/2's :authority
  http::Fields fields;                   // as sent, in order, without pseudo-headers
  bool has_body = false;
  bool is_held = false;  // the guard wants all of it, and answers it by itself
  // A browser sends a request again if a kept connection ends before any reply. So this one gets an
  // interim reply before it is held.
  bool needs_receipt = false;
  // If the guard wants it: all of the body, or else the start of one that is too large.
  std::string body;
  bool has_whole_body = false;
};

inline constexpr std::size_t largest_held_body = std::size_t{1} << 20;
inline constexpr std::size_t largest_gathered_body = largest_held_body;

// The client gets this as its reply, and the server gets nothing of the request from the relay.
struct HttpRefusal {
  int status = 403;
  std::string text;
  http::Fields fields;  // all but the length; empty: it is plain text
};

// What an HTTP relay asks the gateway.
class HttpGuard {
 public:
  virtual ~HttpGuard() = default;

  // Whether a request with these fields is to wait for its body before it is admitted.
  virtual bool wants_body(const http::Fields& /*fields*/) { return false; }

  // Once for each request, before any of it goes on. May change the target and the fields, and a
  // whole body together with its length.
  virtual std::optional<HttpRefusal> admit(HttpRequest& request) = 0;

  // For a request that admit() has marked as held, which only the relay of HTTP/1 can take. It
  // blocks for as long as an approval takes.
  virtual HttpRefusal answer(HttpRequest& /*request*/, const std::string& /*body*/) { return {}; }

  // What to mask in all that the server sends; null for nothing. Ask again for each piece.
  virtual SharedPatterns secrets() = 0;

  // For the head of each reply, before the client gets it.
  virtual void adapt_reply(http::Fields& /*fields*/) {}

  // Whether the connection may be upgraded to a protocol other than WebSocket.
  virtual bool allows_other_protocols() const = 0;

  // Why the relay withheld a reply or gave up, and why it refused a request by itself.
  virtual void note_failure(const std::string& reason) = 0;
  virtual void note_bad_request(const std::string& reason) { note_failure(reason); }
};

// HTTP/1.0 and 1.1, with WebSocket. It leaves `to_server` empty until a request is admitted.
std::unique_ptr<Relay> make_http1_relay(HttpGuard& guard);
// HTTP/2 on both sides, from the client's preface on.
std::unique_ptr<Relay> make_http2_relay(HttpGuard& guard);
// Any protocol, unchanged but for masking in what the server sends.
std::unique_ptr<Relay> make_opaque_relay(std::function<SharedPatterns()> secrets = {});

}  // namespace provost
