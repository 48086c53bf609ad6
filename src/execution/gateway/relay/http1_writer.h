// Writes HTTP/1 messages into an outbox. The framing is its own, whatever the sender's looked like.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "execution/gateway/relay/http1_reader.h"

namespace provost {

class Http1Writer {
 public:
  explicit Http1Writer(std::string& outbox) : outbox_(outbox) {}

  // A request if it has a method. The fields must agree with the framing and hold no line break.
  void write_head(const Http1Head& head);

  // Optional: without it, each piece of a chunked body is a chunk.
  void begin_chunk(std::uint64_t size, std::string_view digits);
  void write_body(std::string_view bytes);

  // Only a chunked body can have trailers.
  void write_end(const http::Fields& trailers);

 private:
  void write_fields(const http::Fields& fields, const Paddings& paddings);

  std::string& outbox_;
  bool is_chunked_ = false;
  std::uint64_t chunk_left_ = 0;
};

}  // namespace provost
