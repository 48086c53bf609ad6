// Reads the HTTP/1 messages of one direction, part by part, without copying their bodies.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/message.h"

namespace provost {

enum class Framing : std::uint8_t { no_body, length, chunks, until_close };

// The spaces and tabs around a field's value.
struct Padding {
  std::string before = " ";
  std::string after;

  bool operator==(const Padding&) const = default;
};

// By name, for the first fields of that name in order. A field without an entry has the usual one.
using Paddings = std::map<std::string, std::vector<Padding>>;

struct Http1Head : http::Head {
  Paddings paddings;
  std::string reason;
  Framing framing = Framing::no_body;
};

// Each message is a `head`, any number of `chunk` and `body`, and an `end`.
enum class Http1Part : std::uint8_t { needs_more, head, chunk, body, end };

class Http1Reader {
 public:
  static std::unique_ptr<Http1Reader> for_requests();
  static std::unique_ptr<Http1Reader> for_replies();
  virtual ~Http1Reader() = default;

  // Removes the next part from the front of `bytes`; `needs_more` leaves them empty. A message
  // that is malformed, or that two readers could frame differently, throws http::Problem with a
  // text that quotes nothing of it, and the reader is then of no more use.
  virtual Http1Part next(std::string_view& bytes) = 0;

  // Whether some of a message has been read, but not its end.
  virtual bool is_in_message() const = 0;

  // Each is valid after its part, until the next call.
  Http1Head head;
  std::uint64_t chunk_size = 0;
  std::string chunk_digits;  // the size as it was spelled, less leading zeros
  std::string_view body;     // points into the bytes
  http::Fields trailers;     // with `end`

  // To be set before the first byte of a reply.
  bool answers_head_request = false;
};

}  // namespace provost
