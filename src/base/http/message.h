// The parts of HTTP/1.1 messages that server and client share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace provost::http {

inline constexpr std::string_view json_type = "application/json";
inline constexpr std::string_view bytes_type = "application/octet-stream";

struct Field {
  std::string name;
  std::string value;
};
using Fields = std::vector<Field>;

// Everything before the body, of a request or of a reply.
struct Head {
  std::string method;
  std::string target;
  int status = 0;
  Fields fields;
  bool is_http_1_0 = false;
  bool keep_alive = false;
  bool has_body = false;

  // Names are compared without regard to case. Repeated fields are joined with commas.
  std::optional<std::string> field(std::string_view name) const;
  // Whether the field's comma-separated list has this item.
  bool lists(std::string_view name, std::string_view item) const;
};

// The peer went away, or stopped reading, before a message was complete.
class ConnectionLost : public Error {
 public:
  using Error::Error;
};

bool equal_ignoring_case(std::string_view left, std::string_view right);

// The first line, the fields and the empty line. Throws if any of them holds a line break.
std::string format_head(std::string_view first_line, const Fields& fields);

// With the framing of a chunked body. No bytes make its end.
std::string as_chunk(std::string_view bytes);

// As in "Not Found".
std::string_view reason_phrase(int status);

}  // namespace provost::http
