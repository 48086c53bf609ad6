// One HTTP/2 connection without I/O. It turns bytes into events, and calls into bytes in an outbox.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/message.h"

namespace provost {

using StreamId = std::int32_t;

// RFC 9113, section 7. A peer may send any other number.
enum class Http2Code : std::uint32_t {
  no_error = 0,
  internal_error = 2,
  refused_stream = 7,
  cancel = 8,
};

struct Http2Headers {
  http::Fields pseudo;
  http::Fields fields;
  std::set<std::string> never_indexed;  // names
  bool is_too_large = false;            // and so incomplete
};

struct Http2Event {
  enum class Kind : std::uint8_t {
    headers,
    data,
    sent,    // some of what was queued for the stream has gone into the outbox
    reset,   // by the peer; `closed` follows
    closed,  // the last event of a stream
    goaway,
    settings,
  };

  Kind kind;
  StreamId stream = 0;
  bool ends_stream = false;  // with `headers` and `data`
  Http2Code code = Http2Code::no_error;
  std::string_view data;  // points into what was received
  Http2Headers headers;
};

// The peer's messages are checked as RFC 9113 asks, Content-Length too; a stream with a malformed
// one is reset. A call for a stream that has closed does nothing.
class Http2Session {
 public:
  enum class Role : std::uint8_t { client, server };

  static constexpr std::uint32_t most_streams = 100;

  static std::unique_ptr<Http2Session> make(Role role, std::string& outbox);
  virtual ~Http2Session() = default;

  virtual void receive(std::string_view bytes) = 0;
  // Writes what flow control allows, and returns all that has happened since the last call.
  virtual std::vector<Http2Event> advance() = 0;

  // False once the server has said that it is going away, or the stream ids have run out.
  virtual bool takes_requests() const = 0;
  virtual StreamId send_request(const Http2Headers& headers, bool has_body) = 0;
  virtual void send_interim_reply(StreamId stream, const Http2Headers& headers) = 0;
  virtual void send_reply(StreamId stream, const Http2Headers& headers, bool has_body) = 0;
  // Goes straight into the outbox as far as flow control allows. The rest is queued.
  virtual void send_data(StreamId stream, std::string_view bytes) = 0;
  virtual void send_end(StreamId stream, Http2Headers trailers) = 0;

  virtual void reset(StreamId stream, Http2Code code) = 0;
  // Once all of the reply has gone out, tells a client that is still sending to stop.
  virtual void reset_after_reply(StreamId stream) = 0;

  // The peer gets a stream's window back only through this. The connection's window comes back at
  // once, so that a stalled stream stops no other.
  virtual void acknowledge(StreamId stream, std::size_t size) = 0;
  virtual void widen_window(StreamId stream, std::size_t size) = 0;
  virtual std::size_t queued(StreamId stream) const = 0;
  virtual std::size_t queued_in_all() const = 0;

  virtual std::size_t open_streams() const = 0;
  virtual std::uint32_t peer_stream_limit() const = 0;
  virtual void limit_streams(std::uint32_t count) = 0;

  // The streams that are open may finish.
  virtual void go_away(Http2Code code) = 0;
  // Says goodbye and ends them all.
  virtual void terminate() = 0;
  // Writes nothing more.
  virtual void abandon() = 0;
  virtual bool is_over() const = 0;
  // How the peer broke the protocol, if it did.
  virtual const std::optional<std::string>& fault() const = 0;
};

}  // namespace provost
