#include "base/http/message.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <ostream>  // which Beast's status.hpp needs and does not include

#include <boost/beast/http/status.hpp>

#include "base/text.h"

namespace provost::http {
namespace {

void append_line(std::string& head, std::string_view line) {
  if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
    throw Error(ErrorKind::invalid, "an HTTP header cannot hold a line break or a NUL byte");
  }
  head.append(line).append("\r\n");
}

}  // namespace

std::optional<std::string> Head::field(std::string_view name) const {
  std::optional<std::string> joined;
  for (const Field& candidate : fields) {
    if (equal_ignoring_case(candidate.name, name)) {
      joined = joined ? *joined + ", " + candidate.value : candidate.value;
    }
  }
  return joined;
}

bool Head::lists(std::string_view name, std::string_view item) const {
  return std::ranges::any_of(split(field(name).value_or(""), ','), [&](const std::string& listed) {
    return equal_ignoring_case(trim(listed), item);
  });
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, [](unsigned char one, unsigned char other) {
    return std::tolower(one) == std::tolower(other);
  });
}

std::string format_head(std::string_view first_line, const Fields& fields) {
  std::string head;
  append_line(head, first_line);
  for (const Field& field : fields) {
    append_line(head, field.name + ": " + field.value);
  }
  return head + "\r\n";
}

std::string as_chunk(std::string_view bytes) {
  std::array<char, 16> digits{};
  std::string chunk(digits.data(),
                    std::to_chars(digits.begin(), digits.end(), bytes.size(), 16).ptr);
  chunk.reserve(chunk.size() + bytes.size() + 4);
  chunk.append("\r\n").append(bytes).append("\r\n");
  return chunk;
}

std::string_view reason_phrase(int status) {
  namespace beast_http = boost::beast::http;
  const auto phrase = beast_http::obsolete_reason(beast_http::int_to_status(status));
  return {phrase.data(), phrase.size()};
}

}  // namespace provost::http
